"""From the files of a study to results on disk: what the MEG commands run."""
