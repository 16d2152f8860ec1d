"""The exceptions that the framework raises."""


class ShmemError(Exception):
    """The base of every named exception."""


class ConfigError(ShmemError, ValueError):
    """A setting is unknown or malformed, or differs between PEs."""


class ArgumentTypeError(ShmemError, TypeError):
    """An argument is of the wrong type."""


class DTypeError(ArgumentTypeError):
    """Two dtypes differ, or the operation is not defined for a dtype."""


class MismatchError(ShmemError, RuntimeError):
    """The members of a team made different collective calls. The job cannot end with status 0."""


class StateError(ShmemError, RuntimeError):
    """The call is not allowed in the library's present state."""


class ResourceError(ShmemError, RuntimeError):
    """MPI or the operating system refused something that the call needs."""


class ExhaustedError(ResourceError):
    """A team cannot get a communicator or shared memory. It may try again once others are gone."""
