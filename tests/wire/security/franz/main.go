// Writes one record for each case that clients.rs passes, and prints how it went.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func main() {
	for _, line := range os.Args[1:] {
		fields := map[string]string{}
		for _, word := range strings.Fields(line) {
			name, value, _ := strings.Cut(word, "=")
			fields[name] = value
		}
		if err := write(fields); err != nil {
			fmt.Println("outcome:", err)
		} else {
			fmt.Println("outcome: ok")
		}
	}
}

func write(fields map[string]string) error {
	options := []kgo.Opt{kgo.SeedBrokers(fields["address"])}
	if fields["authority"] != "" {
		config, err := tlsConfig(fields["authority"], fields["identity"])
		if err != nil {
			return err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	user, password := fields["user"], fields["password"]
	switch fields["mechanism"] {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	// A write would retry for ever, where this reports the failure.
	if err := client.Ping(context.Background()); err != nil {
		return err
	}
	return client.ProduceSync(context.Background(), &kgo.Record{Topic: "t", Value: []byte("value")}).FirstErr()
}

func tlsConfig(authority, identity string) (*tls.Config, error) {
	pem, err := os.ReadFile(authority)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(pem)
	if identity != "" {
		certificate, err := tls.LoadX509KeyPair(identity, identity)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
