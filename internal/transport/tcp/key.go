package tcp

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"math/big"
	"time"
)

// serverName is the name in every job's certificate. It is the key that tells jobs apart.
const serverName = "ncclrun"

// The derived ports lie below 32768, where Linux starts to give out ports, and below Kubernetes' node ports.
const (
	firstPort    = 20000
	portRange    = 9000
	derivedPorts = 4
)

// jobKey is what every process derives from the job's secret and identity.
type jobKey struct {
	// tls serves both ends of a connection. Each shows the job's one certificate, and trusts no other.
	tls *tls.Config
	// ports are where the coordinator may listen, in the order in which it tries them.
	ports []int
}

func deriveKey(config Config) (jobKey, error) {
	derived, err := hkdf.Key(sha256.New, []byte(config.Secret), []byte(serverName), config.Identity,
		ed25519.SeedSize+2*derivedPorts)
	if err != nil {
		return jobKey{}, err
	}
	seed, portSeeds := derived[:ed25519.SeedSize], derived[ed25519.SeedSize:]

	key := jobKey{ports: []int{config.Port}}
	if config.Port == 0 {
		key.ports = nil
		for i := range derivedPorts {
			key.ports = append(key.ports, firstPort+int(binary.BigEndian.Uint16(portSeeds[2*i:]))%portRange)
		}
	}
	key.tls, err = mutualTLS(ed25519.NewKeyFromSeed(seed))
	return key, err
}

func mutualTLS(private ed25519.PrivateKey) (*tls.Config, error) {
	// The certificate is valid at any date, since a host that is being brought up may not know the time.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{serverName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}

	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	// Rank 0 pays for a key exchange with every rank, and P-256 is the cheapest in Go.
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		CurvePreferences:       []tls.CurveID{tls.CurveP256},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}},
		ServerName:             serverName,
		RootCAs:                trusted,
		ClientCAs:              trusted,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
		// Small first records suit a browser. Here they only add system calls.
		DynamicRecordSizingDisabled: true,
	}, nil
}
