//! Topics, their settings and producer-id blocks.
