package result

// Tune is what "ncclrun tune" found.
type Tune struct {
	Sizes []TunedSize `json:"sizes"`
	// Table is the text that the tuner plugin reads, and Plugin the library's path.
	Table  string `json:"table"`
	Plugin string `json:"plugin"`
	Rules  int    `json:"rules"`
	// Replaces is the path of the tuner that NCCL loads unless it is given ours. The default times are with that one.
	Replaces string `json:"replaces,omitempty"`
}

// TunedSize is the outcome of the search at one size.
// Its times are medians of a separate measurement after the search, in which the candidates are interleaved.
type TunedSize struct {
	Collective string  `json:"collective"`
	Bytes      int64   `json:"bytes"`
	Tried      int     `json:"tried"`
	DefaultUS  float64 `json:"default_us"`
	// Winner is nil where the defaults are best.
	Winner  *Choice `json:"winner"`
	TunedUS float64 `json:"tuned_us"`
	// Advice holds the time with each optimisation that the application itself would have to make.
	Advice map[string]float64 `json:"advice_us,omitempty"`
}
