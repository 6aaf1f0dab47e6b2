// An empty library, which only gives the layer the name to need the real driver under.
