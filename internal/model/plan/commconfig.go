package plan

// CommConfig holds the settings of collectives.Config, which documents them, under the same JSON keys.
// It is a type of its own so that plans and results build without cgo.
type CommConfig struct {
	IDs                 int    `json:"ids,omitzero"`
	Name                string `json:"name,omitzero"`
	NetName             string `json:"net_name,omitzero"`
	MinCTAs             int    `json:"min_ctas,omitzero"`
	MaxCTAs             int    `json:"max_ctas,omitzero"`
	ClusterSize         *int   `json:"cluster_size,omitzero"`
	CTAPolicy           *int   `json:"cta_policy,omitzero"`
	NVLSCTAs            int    `json:"nvls_ctas,omitzero"`
	NVLSHostMode        *int   `json:"nvls_host_mode,omitzero"`
	HostCFTMode         int    `json:"host_cft_mode,omitzero"`
	TrafficClass        *int   `json:"traffic_class,omitzero"`
	CollNet             bool   `json:"collnet,omitzero"`
	ChannelsPerNetPeer  int    `json:"channels_per_net_peer,omitzero"`
	MaxP2PPeers         int    `json:"max_p2p_peers,omitzero"`
	NVLinkCentric       *bool  `json:"nvlink_centric,omitzero"`
	SplitShare          bool   `json:"split_share,omitzero"`
	ShrinkShare         bool   `json:"shrink_share,omitzero"`
	GraphUsage          *int   `json:"graph_usage,omitzero"`
	GraphStreamOrdering *bool  `json:"graph_stream_ordering,omitzero"`
	ImplicitLaunchOrder *bool  `json:"implicit_launch_order,omitzero"`
	RMAContexts         *int   `json:"rma_contexts,omitzero"`
	RMASignals          int    `json:"rma_signals,omitzero"`
	RMAEagerInit        bool   `json:"rma_eager_init,omitzero"`
}
