package start

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TokenVariable holds the job's secret, unless a file does.
const TokenVariable = "NCCLRUN_TOKEN"

const (
	// minSecretBytes is required because whoever can reach the port can test guesses against the certificate.
	minSecretBytes = 16
	maxSecretBytes = 4096
	makeSecret     = "make one with: openssl rand -hex 32"
)

var errNoSecret = errors.New("--hosts and --coordinator need a secret, the same on every host, in " +
	TokenVariable + " or --token-file; " + makeSecret)

// readSecret gives "" if there is none. White space around the secret is no part of it. No error shows the secret.
func readSecret(o Options) (string, error) {
	source, secret := TokenVariable, cmp.Or(o.Token, os.Getenv(TokenVariable))
	if o.TokenFile != "" {
		text, err := readStart(o.TokenFile, maxSecretBytes+1)
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			err = pathErr.Err // The path is left out, in case it is the secret itself, given by mistake.
		}
		if err != nil {
			return "", fmt.Errorf("cannot read --token-file: %w", err)
		}
		source, secret = o.TokenFile, text
	} else if secret == "" {
		return "", nil
	}

	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < minSecretBytes || len(secret) > maxSecretBytes {
		return "", fmt.Errorf("the secret in %s must have %d to %d characters; %s",
			source, minSecretBytes, maxSecretBytes, makeSecret)
	}
	return trimmed, nil
}

// readStart reads up to limit bytes of a text file.
func readStart(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit))
	return string(text), err
}
