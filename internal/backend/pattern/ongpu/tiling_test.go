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
		tileBytes := int(tiles.vectors) * vectorBytes
		perPiece := int(tiles.perPiece)
		switch {
		case shape.Blocks != pieces*perPiece:
			t.Fatalf("there are %d blocks, want one for each of %d tiles", shape.Blocks, pieces*perPiece)
		case shape.Blocks > math.MaxInt32:
			t.Fatalf("%d blocks are more than CUDA allows", shape.Blocks)
		case perPiece*tileBytes < piece:
			t.Fatalf("%d tiles of %d bytes do not cover a piece", perPiece, tileBytes)
		case (perPiece-1)*tileBytes >= piece:
			t.Fatalf("the last of %d tiles of %d bytes is empty", perPiece, tileBytes)
		}
	})
}
