"""What a model read, what it chose, and how well it does."""

import math
import textwrap
from typing import TYPE_CHECKING, Any

from nearkin._predictor import Part, ScaledSpace
from nearkin._render.wording import percent
from nearkin._tables import printable, quote
from nearkin._tables.spelling import listing
from nearkin._tuning.losses import choose_loss, in_units
from nearkin.settings import LOSS_TITLES

if TYPE_CHECKING:
    from nearkin._model.model import Model

_NORMS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_LISTED = 30


def summarize(model: "Model", with_error: bool = True) -> dict[str, Any]:
    """Plain data that JSON can hold. The error takes a search if nothing was chosen in the fit."""
    schema, recipe, settings = model.schema, model.predictor.recipe, model.settings
    features = [schema.features[position] for position in schema.table_order]
    names = [column.name for column in schema.targets]
    rows = len(model.predictor.training)
    is_learned = bool(recipe.adjustment) or not isinstance(recipe.parts[0].space, ScaledSpace)
    return {
        "task": schema.task,
        "target": names[0] if len(names) == 1 else names,
        "classes": None if schema.classes is None else schema.classes.tolist(),
        "rows": rows,
        "features": [
            {"name": each.name, "kind": each.kind, "levels": len(each.levels)} for each in features
        ],
        **{name: getattr(schema, name) for name in ("id", "sample_weight", "exposure")},
        "k": model.k,
        "k_was_chosen": settings.k is None,
        "neighborhoods": [_describe_part(model, part) for part in recipe.parts],
        "pull": float(recipe.pull),
        **{name: getattr(settings, name) for name in ("ties", "tie_tolerance", "vote_ties")},
        "held_out": _held_out_error(model) if with_error and rows > 1 else None,
        "textbook": _textbook_error(model) if is_learned else None,
        "importance": model.importance if with_error and is_learned else None,
        "notices": list(schema.notices),
    }


def _describe_part(model: "Model", part: Part) -> dict[str, Any]:
    is_scaled, power = isinstance(part.space, ScaledSpace), part.space.metric.power
    if not is_scaled:
        metric, scale = "learned", None
    elif model.settings.metric == "gower":
        metric, scale = "gower", "range"
    else:
        metric, scale = _NORMS.get(power, f"minkowski (p = {power:g})"), model.settings.scale
    return {
        "k": int(part.rule.k),
        "weights": part.rule.weights if isinstance(part.rule.weights, str) else "custom",
        "metric": metric,
        "scale": scale,
        "power": float(power) if not is_scaled else None,
        "bandwidth": float(part.rule.bandwidth) if part.rule.weights == "exponential" else None,
        "adjust": bool(part.strength),
        "strength": float(part.strength),
        "share": float(part.share),
    }


def _held_out_error(model: "Model") -> dict[str, Any]:
    training, held_out = model.predictor.training, model.held_out
    loss = choose_loss(model.settings.loss, training, model.votes)
    return {
        "loss_name": loss.name,
        "unit": loss.unit,
        "loss": loss.mean(held_out.rows, held_out.mean),
        "baseline": loss.mean(held_out.rows, training.mean_without(held_out.rows)),
        "rows": len(held_out.rows),
        "validation": held_out.validation,
    }


def _textbook_error(model: "Model") -> dict[str, Any] | None:
    """How the best textbook rule did, where a learned one was chosen over it."""
    if (curve := model.curve) is None:
        return None
    errors = {"loss": curve.best_loss, "baseline": curve.baseline, "rows": curve.rows_scored}
    return {"k": curve.best_k, "weights": curve.weights} | errors


def describe(summary: dict[str, Any]) -> str:
    """A summary as text, 80 columns wide."""
    targets = summary["target"] if isinstance(summary["target"], list) else [summary["target"]]
    per = f" per unit of {quote(summary['exposure'])}" if summary["exposure"] else ""
    lines = [
        (
            "Task",
            f"{summary['task']} of {', '.join(map(quote, targets))}{per}, "
            f"from {summary['rows']:,} training rows",
        )
    ]
    if summary["classes"]:
        lines.append(("Classes", listing([str(label) for label in summary["classes"]], _LISTED)))
    features = [_feature_text(each) for each in summary["features"]]
    lines.append(("Features", listing(features, _LISTED)))
    title = "Chosen" if summary["k_was_chosen"] else "Rule"
    for number, part in enumerate(summary["neighborhoods"]):
        lines.append(("" if number else title, part_text(part)))
    if summary["pull"]:
        lines.append(
            ("", f"then pulled {100 * summary['pull']:.2g}% of the way to the overall mean")
        )
    if summary["held_out"]:
        lines.append(("Error", _error_text(summary["held_out"])))
    if rival := summary["textbook"]:
        rule = f"the best textbook rule (k = {rival['k']}, {rival['weights']} weights)"
        lines.append(("", f"chosen over {rule}, whose error was {_verdict(rival)} a constant's"))
    if shares := summary["importance"]:
        shown = [f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.005]
        if shown:
            lines.append(("Relies on", listing(shown, _LISTED)))
    lines += [("Note", notice) for notice in summary["notices"]]
    return "\n".join(wrap(title, text) for title, text in lines)


def wrap(title: str, text: str) -> str:
    return textwrap.fill(
        printable(text),
        80,
        initial_indent=f"{title:10}",
        subsequent_indent=" " * 10,
        break_on_hyphens=False,
    )


def feature_kind(feature: dict[str, Any]) -> str:
    if not feature["levels"]:
        return feature["kind"]
    noun = "ordered levels" if feature["kind"] == "ordered" else "levels"
    return f"{feature['levels']:,} {noun}"


def _feature_text(feature: dict[str, Any]) -> str:
    kind = feature_kind(feature)
    return feature["name"] if kind == "number" else f"{feature['name']} ({kind})"


def part_text(part: dict[str, Any]) -> str:
    share = f"{part['share']:.0%} from " if part["share"] < 1 else ""
    width = f" of width {part['bandwidth']:g}" if part["bandwidth"] else ""
    norm = f" {_NORMS[part['power']]}" if part["power"] else ""
    phrases = [
        f"{share}k = {part['k']}",
        f"{part['weights']} weights{width}",
        f"{part['metric']}{norm} distance",
    ]
    if part["scale"] is not None:
        phrases.append("no scaling" if part["scale"] == "none" else f"{part['scale']} scaling")
    if part["adjust"]:
        phrases.append(f"{part['strength']:.0%} adjusted" if part["strength"] < 1 else "adjusted")
    return ", ".join(phrases)


def _verdict(error: dict[str, Any]) -> str:
    ratio = error["loss"] / error["baseline"] if error["baseline"] else 1.0
    return f"{percent(1 - ratio)} less than" if ratio <= 0.99 else "little or no better than"


def _error_text(error: dict[str, Any]) -> str:
    return (
        f"{LOSS_TITLES[error['loss_name']]}{in_units(error['unit'])} {error['loss']:.5g} "
        f"on {error['rows']:,} held-out rows "
        f"({error['validation']}), {_verdict(error)} a constant's {error['baseline']:.5g}"
    )
