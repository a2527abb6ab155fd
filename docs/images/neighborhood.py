"""Draws neighborhood.png. Run it from the project's root: python docs/images/neighborhood.py"""

from matplotlib.figure import Figure

import nearkin

model = nearkin.fit("examples/homes.csv", "price", id="id", features=["area", "age"], k=5)
explanation = model.explain({"id": "N4", "area": 79, "age": 20})

figure = Figure((10.4, 3.9), layout="constrained")
plot, working = figure.subplots(1, 2, width_ratios=[1.1, 1], gridspec_kw={"wspace": 0.02})
explanation.plot(["area", "age"], plot)
plot.set(xlabel="area (square metres)", ylabel="age (years)")

headline, _, table, left_out, *_ = str(explanation).split("\n\n")
working.set_axis_off()
working.text(0.05, 0.92, headline, size=13, weight="bold")
working.text(0.0, 0.83, table, family="monospace", size=10.5, va="top", linespacing=1.7)
working.text(0.05, 0.03, left_out.partition(", with")[0] + ".", size=11, color="#566270")
figure.savefig("docs/images/neighborhood.png", dpi=150, metadata={"Software": None})
