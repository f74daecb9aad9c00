"""Applications made of SST Ember's stock motifs."""
