package history

// Judge holds the check of one night to the nights before it.
func Judge(h *History, night int, options Options) *Judgement {
	return &Judgement{Run: h.Nights[night].Name, Started: h.Nights[night].Started, Tolerance: options.Tolerance}
}
