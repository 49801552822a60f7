package bootstrap_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ncclrun/ncclrun/bootstrap"
)

// Under mpirun -np N, this counts N ranks. With no launcher, the program is a world of one.
func ExampleRun() {
	err := bootstrap.Run(context.Background(), func(ctx context.Context, world *bootstrap.World) error {
		count := []float64{1}
		if err := world.Sum(ctx, count); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("ranks:", count[0])
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 1
}
