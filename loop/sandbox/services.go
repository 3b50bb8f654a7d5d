package sandbox

import (
	"context"
	"fmt"
	"time"

	"fsd/config"
)

// serviceTimeout is how long a service has to become ready.
const serviceTimeout = 2 * time.Minute

// Serve starts services in order, each once the one before is ready. They last
// as long as the box: ctx bounds only the wait. The error has the service's output.
func (b *Box) Serve(ctx context.Context, services []config.Service) error {
	for _, service := range services {
		var output tail
		if err := b.serve(ctx, service, &output); err != nil {
			return output.explain(fmt.Errorf("the service %s %w", service.Name, err))
		}
	}
	return nil
}

func (b *Box) serve(ctx context.Context, service config.Service, output *tail) error {
	p, err := b.Start(context.WithoutCancel(ctx), Cmd{Args: []string{"sh", "-c", service.Run}, Stdout: output, Stderr: output})
	if err != nil {
		return fmt.Errorf("did not start: %w", err)
	}
	if service.Ready == "" {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		// A command that succeeds may have left a daemon behind.
		if err := p.Wait(); err != nil {
			failed <- err
			cancel()
		}
	}()
	for pause := 5 * time.Millisecond; waiting.Err() == nil; pause = min(2*pause, 100*time.Millisecond) {
		var said tail
		probe := b.Run(waiting, Cmd{Args: []string{"sh", "-c", service.Ready}, Stdout: &said, Stderr: &said})
		if probe == nil {
			return nil
		}
		if err == nil || waiting.Err() == nil {
			err = said.explain(probe)
		}
		select {
		case <-time.After(pause):
		case <-waiting.Done():
		}
	}
	select {
	case err := <-failed:
		return fmt.Errorf("ended before it was ready: %w", err)
	default:
		p.Stop()
		return fmt.Errorf("was not ready (%q: %w): %w", service.Ready, err, waiting.Err())
	}
}
