"""The exceptions that Lodgepole raises. The native module finds them here by name."""


class LodgepoleError(Exception):
    """The base of Lodgepole's exceptions. By itself it means a fault in Lodgepole."""


class ParameterError(LodgepoleError, ValueError):
    """A parameter is unknown, out of range, or would have no effect."""


class DataError(LodgepoleError, ValueError):
    """The rows cannot be learned from or predicted as they are."""


class DataTypeError(DataError, TypeError):
    """A table, column or cell has a type that cannot be used."""


class ModelFileError(LodgepoleError, ValueError):
    """A file is not a model, is damaged or is from a later version, or a model cannot be imported or exported."""


class WorkerError(LodgepoleError):
    """A worker cannot be reached, refuses the job, or was lost. The message names it."""


class DataWarning(UserWarning):
    """A column may not belong in a training table: it looks like an id, is constant, or gives the target away."""


class CheckpointError(LodgepoleError):
    """A checkpoint is of another job or cannot be written, or rows that were loaded again have changed."""
