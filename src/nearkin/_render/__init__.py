"""Results made readable: documents in four formats, and plots. Nothing here sees a model."""
