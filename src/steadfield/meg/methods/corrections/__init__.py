"""Corrections of another method's fit for error in the lead field."""
