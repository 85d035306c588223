"""Where orbits end up. One ordered list of rules, in `rules`, decides for one orbit and for a million."""
