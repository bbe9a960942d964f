from .forward_error import ForwardError as ForwardError
from .imaging import localize as localize
from .problem import Problem as Problem
from .result import Result as Result
