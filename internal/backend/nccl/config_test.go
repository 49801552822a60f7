package nccl

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// withRelease gives a back end that has no devices.
func withRelease(version collectives.Version) *Backend {
	return &Backend{library: collectives.Library{Version: version}}
}

// jsonTags maps the name of each field that JSON carries to its tag.
func jsonTags[T any]() map[string]string {
	tags := map[string]string{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if tag := field.Tag.Get("json"); tag != "-" {
			tags[field.Name] = tag
		}
	}
	return tags
}

func TestThePlanAndTheLibraryHaveTheSameSettings(t *testing.T) {
	if diff := cmp.Diff(jsonTags[collectives.Config](), jsonTags[plan.CommConfig]()); diff != "" {
		t.Errorf("the fields or keys differ (-collectives.Config +plan.CommConfig):\n%s", diff)
	}
}

func TestEverySettingIsCarriedOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		settings := rapid.Make[plan.CommConfig]().Draw(t, "settings")
		from, to := reflect.ValueOf(settings), reflect.ValueOf(libraryConfig(settings))
		for name := range jsonTags[plan.CommConfig]() {
			// The two types of a field may differ in name, so the values are compared as text.
			want, _ := json.Marshal(from.FieldByName(name).Interface())
			got, _ := json.Marshal(to.FieldByName(name).Interface())
			if string(got) != string(want) {
				t.Fatalf("%s is %s, want %s", name, got, want)
			}
		}
	})
}

func TestConfigFollowsTheRelease(t *testing.T) {
	ring := plan.Comm{CTAPolicy: -1, RingOnly: true}
	chosen := plan.Comm{
		CTAPolicy: 0,
		RingOnly:  true,
		Config:    plan.CommConfig{NVLinkCentric: new(false), MaxP2PPeers: 5},
	}
	for _, test := range []struct {
		name      string
		got, want collectives.Config
	}{
		{
			name: "2.27",
			got:  withRelease(22703).config(ring),
		}, {
			name: "2.28",
			got:  withRelease(22803).config(ring),
			want: collectives.Config{NVLinkCentric: new(true)},
		}, {
			name: "2.30",
			got:  withRelease(23007).config(ring),
			want: collectives.Config{NVLinkCentric: new(true), MaxP2PPeers: 2},
		}, {
			name: "the user's choices",
			got:  withRelease(23007).config(chosen),
			want: collectives.Config{
				NVLinkCentric: new(false),
				MaxP2PPeers:   5,
				CTAPolicy:     new(collectives.DefaultCTAs),
			},
		}, {
			name: "a crowded GPU",
			got:  (&Backend{mostSharers: 4}).config(ring),
			want: collectives.Config{MaxCTAs: 8},
		},
	} {
		if diff := cmp.Diff(test.want, test.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	plain := plan.Default().Comm
	fp8 := plan.Series{Type: element.Float8E5M2}
	for _, test := range []struct {
		version collectives.Version
		series  plan.Series
		options plan.Comm
		want    exit.Code
	}{
		{version: 22304, series: fp8, options: plain, want: exit.Unsupported},
		{version: 22403, series: fp8, options: plain, want: exit.OK},
		{version: 21806, options: plan.Comm{CTAPolicy: -1, Register: plan.Local}, want: exit.Unsupported},
		{version: 22703, options: plan.Comm{CTAPolicy: 2}, want: exit.Unsupported},
		{version: 22803, options: plan.Comm{CTAPolicy: 2}, want: exit.OK},
		{version: 22803, options: plan.Comm{CTAPolicy: 9}, want: exit.Usage},
	} {
		err := withRelease(test.version).CheckSupported(test.series, test.options)
		if got := exit.CodeOf(err); got != test.want {
			t.Errorf("%+v: got code %d (%v)", test, got, err)
		}
	}
}
