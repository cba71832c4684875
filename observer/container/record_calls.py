"""Records the calls that a module's functions get from outside it. This text is appended to the module."""


def _gradeproof_record(record: str, path: str, *names: str) -> None:
    """Wrap the named functions, so that each call adds a line to the file `record`. `path` is the module's file."""
    import functools
    import sys

    def wrapped(name: str, function: object) -> object:
        if not callable(function) or isinstance(function, type):
            return function

        @functools.wraps(function)
        def recording(*arguments: object, **named: object) -> object:
            if not named and sys._getframe(1).f_globals is not globals():
                with open(record, "a") as file:
                    print(ascii([path, name, list(arguments)]), file=file)
            return function(*arguments, **named)

        return recording

    for name in globals().keys() & names:
        globals()[name] = wrapped(name, globals()[name])
