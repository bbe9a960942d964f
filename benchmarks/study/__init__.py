"""What a study needs beyond one fit: heads, waveforms, joint fits, power and groups."""
