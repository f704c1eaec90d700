"""Maximum-likelihood and Firth estimates with their uncertainty, from sums over blocks of rows."""
