"""Tables, margins and facts files, in and out."""
