def clamp(value: int, low: int, high: int) -> int:
    raise NotImplementedError
