package ras

import (
	"os"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
)

// recorded is a reply to VERBOSE STATUS from a real job of three ranks. Its name starts with NCCL's release.
func recorded(t testing.TB, name string) string {
	t.Helper()
	reply, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

// serve starts a job that goes on, and gives a client for it.
func serve(t *testing.T, replies ...string) *Client {
	return clientOf(t, &rastest.Server{Replies: replies})
}

func clientOf(t *testing.T, server *rastest.Server) *Client {
	return &Client{Address: server.Start(t), Timeout: 20 * time.Second}
}
