package sandbox

// Layers reports whether caches are layered rather than copied.
func (s *Sandbox) Layers() bool { return s.layers }

// AsOldBubblewrap makes s use none of the options that bubblewrap gained after 0.6.
func (s *Sandbox) AsOldBubblewrap() { s.usage = "" }

// WithoutLayers makes s copy caches, as it does on an old kernel.
func (s *Sandbox) WithoutLayers() { s.layers = false }
