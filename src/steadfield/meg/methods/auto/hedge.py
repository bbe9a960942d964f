"""A hedge against the chance that the head was placed far better than stated.

The data say little about the pose, so much of its estimate is noise, which moves every source.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from .fit import Fit, stepped
from .posterior import Point

_ODDS = 0.15  # prior odds that the pose is as good as exact


def hedged(fit: Fit) -> Fit:
    """Move the fit towards that with an exact pose, by the posterior probability of one.

    The covariance becomes the spread about the new estimate, under the error as stated.
    """
    point, root = fit.point, fit.covariance_root
    if point is None or root is None or not point.model.pose_root.any():
        return fit
    pose, of_pose = point.split(point.standardised)[2], point.split(root.T)[2]
    covariance = of_pose @ of_pose.T
    pull = np.linalg.solve(covariance, pose)
    # The Savage-Dickey ratio: the posterior's density at an exact pose over the prior's.
    log_ratio = -(pose @ pull + np.linalg.slogdet(covariance)[1]) / 2
    step = -expit(log_ratio + np.log(_ODDS)) * root.T @ (of_pose.T @ pull)
    state = stepped(point, step)
    moved = Point(point.model, state, point.patches)
    return replace(fit, state=state, point=moved, covariance_root=np.vstack([root, step]))
