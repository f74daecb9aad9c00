"""Drives SST. The build puts the element library and the SST-side script in this folder."""
