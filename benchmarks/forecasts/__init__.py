"""Forecasts of public series, by rolling origin, against statsforecast."""
