package mail

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"homeostat/internal/text/plaintext"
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
		return "", settingsError{"mail.password_file: ", err, "; the user who sends must be able to read it"}
	}
	password := strings.TrimSpace(string(text))
	if password == "" || strings.Contains(password, "\n") {
		return "", settingsError{"mail.password_file: ", fmt.Errorf("%s must hold the password alone, on one line", s.PasswordFile), ""}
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
		return nil, settingsError{"mail.ca_file: ", err, ""}
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, settingsError{"mail.ca_file: ", fmt.Errorf("%s holds no certificate in PEM form", s.CAFile), ""}
	}
	return config, nil
}
