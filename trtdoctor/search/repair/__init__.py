"""Tries the rules' remedies until the whole model builds."""
