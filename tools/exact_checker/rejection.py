"""How a check fails."""


class Rejected(Exception):
    pass


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Rejected(fault)
