from .choice import Tuning as Tuning
from .criteria import information_criterion as information_criterion
from .pruning import refit_columns as refit_columns
from .tuning import tune as tune
