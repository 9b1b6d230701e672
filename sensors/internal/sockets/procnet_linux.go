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
	"net/netip"
	"os"
)

// scanProcNet visits the connections listed in the files, holding one buffer of them at a time.
func scanProcNet(ctx context.Context, tables []*os.File, p protocol, buffer []byte, visit func(connection)) error {
	for _, table := range tables {
		if err := scanRows(ctx, table, p, buffer, visit); err != nil {
			return fmt.Errorf("%s: %w", table.Name(), err)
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
			visit(connection{p, local, remote, openingStates>>state[0]&1 == 1})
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
