# A browser for the test of the report's page. Firefox's package does not name the libraries it loads.
channels:
  - conda-forge
dependencies:
  - firefox=157.0
  - alsa-lib
  - dbus
  - gtk3
