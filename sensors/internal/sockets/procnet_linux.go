package sockets

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
)

// scanProcNet visits the connections listed in a /proc/net folder, holding one buffer of them at a time.
func scanProcNet(ctx context.Context, dir string, p protocol, buffer []byte, visit func(connection)) error {
	for _, version := range []string{"", "6"} {
		path := filepath.Join(dir, string(p)+version)
		file, err := os.Open(path)
		if version == "6" && errors.Is(err, fs.ErrNotExist) {
			return nil // a kernel without IPv6
		} else if err != nil {
			return err
		}
		err = scanRows(ctx, file, p, buffer, visit)
		_ = file.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func scanRows(ctx context.Context, table io.Reader, p protocol, buffer []byte, visit func(connection)) error {
	rows := bufio.NewScanner(table)
	rows.Buffer(buffer, len(buffer))
	if !rows.Scan() {
		return errors.Join(errors.New("no heading"), rows.Err())
	}
	for number := 1; rows.Scan(); number++ {
		if number%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		// A row begins "  12: LOCAL:PORT REMOTE:PORT STATE ".
		_, rest, _ := bytes.Cut(rows.Bytes(), []byte(": "))
		local, rest, localOK := cutEndpoint(rest)
		remote, rest, remoteOK := cutEndpoint(rest)
		var state [1]byte
		if !localOK || !remoteOK || len(rest) < 2 || !unhex(state[:], rest[:2]) {
			return fmt.Errorf("cannot understand row %d", number)
		}
		if connectedStates>>state[0]&1 == 1 {
			visit(connection{p, local, remote})
		}
	}
	return rows.Err()
}

// cutEndpoint reads "ADDRESS:PORT ". The address is hexadecimal 32-bit words in the host's byte order.
func cutEndpoint(text []byte) (endpoint netip.AddrPort, rest []byte, ok bool) {
	var address [16]byte
	var port [2]byte
	colon := bytes.IndexByte(text, ':')
	if colon != 8 && colon != 32 || len(text) < colon+6 || !unhex(address[:], text[:colon]) || !unhex(port[:], text[colon+1:colon+5]) {
		return endpoint, nil, false
	}
	for word := 0; word < colon/2; word += 4 {
		binary.NativeEndian.PutUint32(address[word:], binary.BigEndian.Uint32(address[word:]))
	}
	ip, _ := netip.AddrFromSlice(address[:colon/2])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(port[:])), text[colon+6:], true
}

func unhex(into, text []byte) bool {
	_, err := hex.Decode(into, text)
	return err == nil
}
