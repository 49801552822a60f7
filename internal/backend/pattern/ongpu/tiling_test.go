package ongpu

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestTilesCoverEveryPiece(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := kernel{resident: rapid.IntRange(1, 1000).Draw(t, "resident")}
		piece := rapid.IntRange(1, 1<<38).Draw(t, "piece")
		pieces := rapid.IntRange(1, min(1<<38/piece, 100_000)).Draw(t, "pieces")
		run := (pieces-1)*piece + rapid.IntRange(1, piece).Draw(t, "last")
		shape, tiles := k.tile(run, piece)
		tileBytes, perPiece := int(tiles.vectors)*vectorBytes, int(tiles.perPiece)
		if shape.Blocks != pieces*perPiece || shape.Blocks > math.MaxInt32 || perPiece*tileBytes < piece || (perPiece-1)*tileBytes >= piece {
			t.Fatalf("%+v, %+v", shape, tiles)
		}
	})
}
