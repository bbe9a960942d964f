"""Whether data, sensors, transforms, conductor, trace and lead field belong together.

Every route passes through these checks. Each refuses what is physically impossible or voids the
forward model, and returns notes on what it could allow for.
"""
