"""The numbers that the default localiser assumes, each with its unit and where it came from.

"Tuned" means on the development seeds of ``benchmarks.localiser`` and its real recordings. A number
with no source named is our judgement, checked on the same cases.
"""

# Head-model error, as shares of a map's norm: (typical, most that a laboratory gets wrong).
SMOOTH_ERROR = 0.08, 0.15  # a 5 mm misplacement changes a map by 13-15%, most of it as a shift
ROUGH_ERROR = 0.015, 0.35  # the stimulation recording's is 0.2
ROUGH_EEG = 4.0  # times that of MEG: electrodes are placed, and conduct, less exactly
ERROR_SPREAD = 1.0  # prior standard deviation of the log of either level
LEAKAGE = 0.3  # of the error, into other time courses; the stimulation recording's is 0.35
ERROR_LUMPS = 8  # independent values that a rough error is worth, on however many channels; tuned
LEAST_ERROR = 1e-3  # no field is modelled better than this
NOISE_EXCESS = 1.0, 1.6, 2.5  # variances that noise may have before the head model is blamed
CHANNEL_FREEDOM = 3.0  # Student's degrees of freedom of one channel's rough error
FAULTY = 4.0, 0.75  # a channel's error, in the others' variance and the map's root mean square
MOST_GAIN = 0.1  # ten times that in Neuromag calibration files
MOST_POSE = 3.0  # times the stated error
POSE_TRUST = 4.0  # the stated pose error counts as this many observations of it
EXACT_POSE_ODDS = 0.15  # prior odds that the head was placed far better than stated
SHIFT_PER_ERROR = 0.1  # metres of conductor shift for a smooth error as large as the map

# Sources.
ROAM = 0.04  # metres; a prior on position as wide as a brain
REACH = 0.004  # metres that a source may lie outside a source space finer than this
STRIDE = 0.012  # metres; an interpolant holds about this far, so no step is longer
SILENT = 0.2  # of the strongest direction's field; MNE's dipole fit draws the same line
FAINT = 0.5  # likewise, for a direction that the prior holds back
SILENT_SHARE = 0.4  # prior standard deviation of a silent moment, over the visible one
DEEPEST = 0.5  # of the usual location's field; a weaker one is not taken to be more active; tuned
LONE_PRIOR = 0.01  # of the usual precision of an amplitude, for a lone source
MOST_CANCELLATION = 6.0  # up to this, the prior tightens as the square of the cancellation
MOMENT_TAIL = 3.0  # moments past a size are rarer by this power of it
EXTENT = 0.02  # metres; the prior scale of a patch's radius
EXTENT_ODDS = -3.0  # prior log odds of a patch that can be told from a point

# Detection.
FALSE_ALARM = 0.01  # chance that noise alone gives a first source
FALSE_ADDITION = 0.25  # a bound on its adding a source to a real response; in fact about 0.1
CONTEXT = 0.2  # seconds in which a response rises and falls; a shorter window gets a second look
NEAR_PEAK = 0.7  # of its peak, that a source found so must reach inside the window
ONE_LOOK = 4.5  # the dimension of maps among which noise has one chance; tuned
NOISE_FREEDOM = 40, 150  # how well an average tells one dipole's noise: degrees of freedom; tuned
FREEDOM_A_SECOND = 300.0  # the degrees of freedom that a baseline alone gives; tuned
FIRST_FREEDOM = 0.5  # the share of them that the first source may count on; tuned
POOLED_TRIALS = 50  # trials that the other dipoles' noise is worth, in judging one's
TRIAL_PRIOR = 6.0  # trials that the noise's smoothed spectrum is worth
ROUGH_MARGIN = 1.5  # further variance, in multiples of the other sources' rough error; tuned

# Artefacts, against a dipole inside the brain.
INSIDE_ADVANTAGE = 0.15  # the share by which an artefact must explain more
INSIDE_ODDS = 6.0  # and, in deviance, what its extra freedom gains from noise
EYES_ODDS = 14.0  # deviance; blinks are far commoner than brain sources with their map; tuned

# A clear response.
EXPLAINED = 0.85  # of its peak's power; sources are added until they explain so much
WORTHWHILE = 0.15  # of what is left of that peak, which each must explain
PEAK_NOISE = 3.0  # times its usual power, that noise may have at the largest map
MISFIT_SHARE = 0.6  # of the power on a source's time course: with more left over, it is no source
MISFIT_NOISE = 5.0  # if that is also so many times the noise's power

# Search.
SCANNED_LOCATIONS = 2000
MOST_PROMINENT = 6  # time courses fitted besides the sources' own
PROBES = 150  # locations at which the remaining noise is measured
APART = 0.02  # metres between starts
# Log odds in the scan below which a map is not fitted: at first, and after a doubtful one.
HOPELESS = 1.0, 3.5
SAME_SOURCE = 0.025  # metres within which two recordings' sources start a joint fit as one
LOOK_AHEAD = 2  # doubtful sources added before giving up, as others can mask them

# Regions.
CERTAIN = 4.0  # log odds past which a map's absence is not worth a fit
COMMON_POSE = 0.5  # of a pose error's variance: the digitisation, which a subject's runs share
TAILS = 1.15  # widens the normal approximation, whose tails are too light
OFFSET_PER_ERROR = 0.022  # metres that a source's centre is off, for an error as large as its map
SPHERE_OFFSET = 2.0  # times as far, if the forward model is a sphere; tuned
