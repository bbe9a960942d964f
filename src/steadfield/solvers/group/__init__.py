"""The group lasso: block descent for one target, and Newton's method for many."""
