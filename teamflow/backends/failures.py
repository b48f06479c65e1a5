"""What every model API's refusals have in common."""

from teamflow.errors import Fault

_BY_STATUS = {
    401: Fault.SIGN_IN,
    402: Fault.QUOTA,
    403: Fault.SIGN_IN,
    408: Fault.PASSING,
    409: Fault.PASSING,
    413: Fault.TOO_LARGE,
    429: Fault.PASSING,
}


def fault_of_status(status: int) -> Fault:
    return _BY_STATUS.get(status, Fault.PASSING if status >= 500 else Fault.FATAL)
