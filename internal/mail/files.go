package mail

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"homeostat/internal/plaintext"
)

const maxFileBytes = 4 << 20

// CheckFiles says why the files that the settings name cannot be used by this user, or returns nil.
func (s Settings) CheckFiles() error {
	_, passwordErr := s.password()
	_, trustErr := s.tlsConfig()
	var programErr error
	if s.Sendmail != "" {
		if _, err := exec.LookPath(s.Sendmail); err != nil {
			programErr = fmt.Errorf("mail.sendmail: %w", err)
		}
	}
	return errors.Join(passwordErr, trustErr, programErr)
}

// password is read for each delivery, so a new one needs no reload.
func (s Settings) password() (string, error) {
	if s.PasswordFile == "" {
		return "", nil
	}
	text, err := plaintext.ReadFile(s.PasswordFile, maxFileBytes)
	if err != nil {
		return "", fmt.Errorf("mail.password_file: %w; the user who sends must be able to read it", err)
	}
	password := strings.TrimSpace(string(text))
	if password == "" || strings.Contains(password, "\n") {
		return "", fmt.Errorf("mail.password_file: %s must hold the password alone, on one line", s.PasswordFile)
	}
	return password, nil
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: s.host(), MinVersion: tls.VersionTLS12}
	if s.CAFile == "" {
		return config, nil
	}
	text, err := plaintext.ReadFile(s.CAFile, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("mail.ca_file: %w", err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("mail.ca_file: %s holds no certificate in PEM form", s.CAFile)
	}
	return config, nil
}
