"""The model file."""


def is_model_file(path: str) -> bool:
    return path.endswith(".nearkin")
