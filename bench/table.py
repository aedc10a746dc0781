"""Markdown tables, printed a row at a time since a row may take a minute."""


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def seconds(value: float) -> str:
    return f"{figure(value)} s" if value >= 1 else f"{figure(1000 * value)} ms"


def percent(fraction: float) -> str:
    return f"{figure(100 * fraction)}%"


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"
