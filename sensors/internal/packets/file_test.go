package packets

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"maps"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
	"homeostat/sensors/internal/sockets"
)

func words(order binary.AppendByteOrder, values ...uint32) (b []byte) {
	for _, v := range values {
		b = order.AppendUint32(b, v)
	}
	return b
}

func halves(order binary.AppendByteOrder, first, second uint16) []byte {
	return order.AppendUint16(order.AppendUint16(nil, first), second)
}

func pcap(order binary.AppendByteOrder, link uint16, frames ...[]byte) []byte {
	file := slices.Concat(words(order, 0xa1b2c3d4), halves(order, 2, 4), words(order, 0, 0, 262144, uint32(link)))
	for _, frame := range frames {
		file = append(append(file, words(order, 0, 0, uint32(len(frame)), uint32(len(frame)))...), frame...)
	}
	return file
}

func pcapng(order binary.AppendByteOrder, link uint16, frames ...[]byte) (file []byte) {
	block := func(kind uint32, parts ...[]byte) {
		body := slices.Concat(parts...)
		body = append(body, make([]byte, -len(body)&3)...)
		size := uint32(len(body) + 12)
		file = append(file, slices.Concat(words(order, kind, size), body, words(order, size))...)
	}
	block(0x0a0d0d0a, words(order, 0x1a2b3c4d), halves(order, 1, 0), words(order, 1<<32-1, 1<<32-1))
	block(1, halves(order, link, 0), words(order, 0))
	block(0xbad, words(order, 0))
	for i, frame := range frames {
		if size := uint32(len(frame)); i%2 == 0 {
			flags := slices.Concat(halves(order, 2, 4), words(order, 1, 0))
			block(6, words(order, 0, 0, 0, size, size), frame, make([]byte, -len(frame)&3), flags)
		} else {
			block(3, words(order, size), frame)
		}
	}
	return file
}

func tryCount(file []byte) (FileCounts, error) {
	local := []netip.Prefix{netip.MustParsePrefix(here + "/32"), netip.MustParsePrefix(here6 + "/128")}
	got, err := CountFile(bytes.NewReader(file), local, sockets.Services(nil))
	maps.DeleteFunc(got.Counts, func(_ string, count int64) bool { return count == 0 })
	return got, err
}

func count(t *testing.T, file []byte) FileCounts {
	t.Helper()
	got, err := tryCount(file)
	require.NoError(t, err)
	return got
}

func allFrames() (frames [][]byte) {
	for _, s := range specimens() {
		frames = append(frames, ethernet(1, s.packet))
	}
	return frames
}

func TestEachPacketIsClassifiedAlikeInEveryWrapping(t *testing.T) {
	for name, s := range specimens() {
		want := FileCounts{Packets: 2, Counts: map[string]int64{}}
		for _, observable := range s.counts {
			want.Counts[observable] = 2
		}
		for link, frames := range map[uint16][][]byte{
			linkEthernet: {ethernet(1, s.packet), ethernet(1, s.packet, etherVLAN), ethernet(1, s.packet, etherQinQ, etherVLAN)},
			linkCooked:   {slices.Concat(make([]byte, 14), etherTypeOf(s.packet), s.packet)},
			linkCooked2:  {slices.Concat(etherTypeOf(s.packet), make([]byte, 18), s.packet)},
			linkRaw:      {s.packet, slices.Concat(s.packet, make([]byte, 70000))},
			linkNull:     {slices.Concat([]byte{2, 0, 0, 0}, s.packet)},
			linkLoop:     {slices.Concat([]byte{0, 0, 0, 2}, s.packet)},
		} {
			for _, frame := range frames {
				for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
					require.Equal(t, want, count(t, pcap(order, link, frame, frame)), "%s, link %d, pcap", name, link)
					require.Equal(t, want, count(t, pcapng(order, link, frame, frame)), "%s, link %d, pcapng", name, link)
				}
			}
		}
	}
}

func TestCountsAgreeWithTcpdumpsFilters(t *testing.T) {
	tcpdump := testenv.NeedProgram(t, "tcpdump")
	var file bytes.Buffer
	writer, err := pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
	require.NoError(t, err)
	for _, frame := range allFrames() {
		if frame[14]>>4 == 4 { // tcpdump's filters do not look past IPv6 extensions
			require.NoError(t, writer.WritePacket(gopacket.CaptureInfo{CaptureLength: len(frame), Length: len(frame)}, frame))
		}
	}
	require.NoError(t, writer.Flush())
	got := count(t, file.Bytes())
	for kind, filter := range map[string]string{
		"icmp": "icmp", "udp": "udp and not port 53", "dns": "udp port 53", "tcpsyn": "tcp[13]&2 != 0", "tcprst": "tcp[13]&6 = 4",
		"tcpfin": "tcp[13]&7 = 1", "tcpack": "tcp[13]&23 = 16", "www_new": "tcp[13]&22 = 2 and dst port 80",
	} {
		for suffix, side := range map[string]string{"_in": "dst", "_out": "src"} {
			cmd := exec.Command(tcpdump, "--count", "-r", "-", side+" host "+here+" and "+filter)
			cmd.Stdin = bytes.NewReader(file.Bytes())
			output, err := cmd.Output()
			require.NoError(t, err)
			require.Equal(t, strings.Fields(string(output))[0], strconv.FormatInt(got.Counts[kind+suffix], 10), kind+suffix)
		}
	}
}

func TestEveryPrefixOfAFrameIsCounted(t *testing.T) {
	for name, s := range specimens() {
		frame := ethernet(1, s.packet, etherVLAN)
		var prefixes [][]byte
		for length := range len(frame) + 1 {
			prefixes = append(prefixes, frame[:length])
		}
		for _, link := range []uint16{linkCooked, linkCooked2, linkNull, linkRaw, linkEthernet} {
			require.EqualValues(t, len(prefixes), count(t, pcap(binary.LittleEndian, link, prefixes...)).Packets, name)
		}
	}
	request := ip(there, here, ipTCP, tcp(1, 80, tcpSYN))
	got := count(t, pcap(binary.LittleEndian, linkRaw, request[:19], request[:20], request[:33], request[:34]))
	require.Equal(t, map[string]int64{"tcpmisc_in": 2, "tcpsyn_in": 1, "www_new_in": 1}, got.Counts)
}

func TestCutOffFileGivesWhatCameBefore(t *testing.T) {
	frame := ethernet(1, ip(there, here, ipICMP, echoReply()))
	for _, format := range []func(binary.AppendByteOrder, uint16, ...[]byte) []byte{pcap, pcapng} {
		first, whole := format(binary.LittleEndian, linkEthernet, frame), format(binary.LittleEndian, linkEthernet, frame, frame)
		for length := len(first) + 1; length < len(whole); length++ {
			got := count(t, whole[:length])
			require.Equal(t, map[string]int64{"icmp_in": 1}, got.Counts)
			require.Contains(t, got.Warnings[0], "cut off")
		}
		require.Contains(t, count(t, append(first, bytes.Repeat([]byte{0xfc}, 40)...)).Warnings[0], "damaged")
	}
}

func TestGzippedAndJoinedFilesAreRead(t *testing.T) {
	frame := ip(there, here, ipICMP, echoReply())
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(slices.Concat(pcapng(binary.LittleEndian, linkRaw, frame), pcapng(binary.BigEndian, linkEthernet, ethernet(1, frame))))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	require.Equal(t, FileCounts{Packets: 2, Counts: map[string]int64{"icmp_in": 2}}, count(t, zipped.Bytes()))
	require.Contains(t, count(t, zipped.Bytes()[:zipped.Len()-4]).Warnings[0], "cut off")
}

func TestOddFilesThatTcpdumpReadsAreRead(t *testing.T) {
	frame := ethernet(1, ip(there, here, ipICMP, echoReply()))
	patched := func(file []byte, offset int, value byte) []byte { file[offset] = value; return file }
	for name, file := range map[string][]byte{
		"pcapng 1.2":                    patched(pcapng(binary.LittleEndian, linkEthernet, frame), 14, 2),
		"pcap 2.3":                      patched(pcap(binary.LittleEndian, linkEthernet, frame), 6, 3),
		"record longer than its packet": patched(pcap(binary.LittleEndian, linkEthernet, frame), 36, 10),
	} {
		require.Equal(t, FileCounts{Packets: 1, Counts: map[string]int64{"icmp_in": 1}}, count(t, file), name)
	}
}

func TestServiceNamedLikeAKindOfPacketKeepsItsName(t *testing.T) {
	file := pcap(binary.LittleEndian, linkRaw, ip(there, here, ipUDP, udp(40000, 53)), ip(there, here, ipTCP, tcp(40000, 53, tcpSYN)))
	got, err := CountFile(bytes.NewReader(file), []netip.Prefix{netip.MustParsePrefix(here + "/32")}, sockets.Services(map[string]uint16{"dns": 53}))
	require.NoError(t, err)
	require.Subset(t, got.Counts, map[string]int64{"dns_packets_in": 1, "dns_new_in": 1})
	require.NotContains(t, got.Counts, "dns_in")
}

func TestWhatCannotBeClassifiedIsSaid(t *testing.T) {
	for _, text := range []string{"", "12:00:00 IP 192.0.2.2 > 192.0.2.1: ICMP echo request"} {
		_, err := tryCount([]byte(text))
		require.ErrorContains(t, err, "not a pcap or pcapng file")
	}
	got := count(t, pcap(binary.LittleEndian, 127, []byte{1}))
	require.EqualValues(t, 1, got.Packets)
	require.Contains(t, got.Warnings[0], "link type 127")
}

func TestReadingAllocatesNothingPerPacket(t *testing.T) {
	for _, format := range []func(binary.AppendByteOrder, uint16, ...[]byte) []byte{pcap, pcapng} {
		allocations := func(times int) float64 {
			file := format(binary.LittleEndian, linkEthernet, slices.Repeat(allFrames(), times)...)
			return testing.AllocsPerRun(3, func() { count(t, file) })
		}
		require.InDelta(t, allocations(1), allocations(1000), 200)
	}
}

func FuzzClassifier(f *testing.F) {
	for _, frame := range allFrames() {
		f.Add(uint16(linkEthernet), frame)
	}
	f.Fuzz(func(t *testing.T, link uint16, frame []byte) {
		var h header
		if etherType, data, _ := unwrap(link, frame); !h.decode(etherType, data) {
			return
		}
		c := newCounter(sockets.Services(nil))
		c.add(&h, in, 1)
		var kindsCounted float64
		for _, f := range c.flows[:kinds*directions] {
			kindsCounted += f.packets
		}
		require.LessOrEqual(t, kindsCounted, 1.0)
	})
}

func FuzzFile(f *testing.F) {
	f.Add(pcap(binary.BigEndian, linkEthernet, allFrames()[:2]...))
	f.Add(pcapng(binary.LittleEndian, linkEthernet, allFrames()[:2]...))
	f.Fuzz(func(t *testing.T, file []byte) {
		got, _ := tryCount(file)
		for _, count := range got.Counts {
			require.LessOrEqual(t, count, got.Packets)
		}
	})
}
