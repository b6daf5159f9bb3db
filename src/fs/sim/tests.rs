//! What the simulator loses, keeps and injects.
