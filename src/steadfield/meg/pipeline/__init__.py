"""One recording, a comparison, a cohort or the demo: from paths to saved results."""
