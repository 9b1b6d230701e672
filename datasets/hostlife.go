package datasets

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	day      = 24 * time.Hour
)

// work is what the simulated host is asked to do at one tick. Every observable follows from it,
// which is what makes them move together.
type work struct {
	web, mailIn, mailOut, readers, logins float64 // Mean open connections.
	backup, scrub, cron                   float64 // How hard each job runs, from 0 to 1.
	cpu, memory, disk                     float64 // Percent taken besides.
	processes                             float64
	written                               float64 // Bytes a second besides.
}

func (h *Host) demand(now time.Time) work {
	hour := float64(now.Hour()) + float64(now.Minute())/60 + float64(now.Second())/3600
	office := plateau(hour, 8.3, 17.4) * (1 - 0.25*bump(hour, 12.5, 0.5))
	awake := plateau(hour, 7, 22.5)
	if weekday := now.Weekday(); weekday == time.Saturday || weekday == time.Sunday {
		office, awake = 0.05*office, 0.8*plateau(hour, 9, 23)
	}
	mood := math.Exp(0.06 * h.wander(&h.mood, day))
	visitors := math.Exp(0.1 * h.wander(&h.visitors, 15*time.Minute))
	mail := math.Exp(0.2 * h.wander(&h.mail, 10*time.Minute))
	w := work{
		web:     (8 + 25*awake + 110*office) * mood * visitors * (1 + h.nextBurst()),
		mailIn:  (0.8 + 6*office) * mood * mail,
		mailOut: (0.1 + 3*office) * mood * mail,
		readers: (4 + 5*awake + 28*office) * mood,
		logins:  0.03 + 1.2*office,
		backup:  h.job(now, 1, 2*time.Hour+30*time.Minute, 35*time.Minute),
		memory:  1.2 * h.wander(&h.memory, 8*time.Hour),
	}
	if now.Weekday() == time.Sunday {
		w.scrub = h.job(now, 2, 4*time.Hour+15*time.Minute, 80*time.Minute)
	}
	if now.Minute() == 17 {
		w.cron = min(1, 60/h.options.Interval.Seconds())
	}
	// Data grows toward a ceiling over years; logs grow all day and are rotated at 06:25.
	age := now.Sub(h.options.Start).Hours() / 24
	w.disk = 25*(1-math.Exp(-age/600)) + 0.9*math.Mod(hour+24-6.42, 24)/24
	return w
}

// nextBurst starts a few bursts of visitors a day, most of them small, with a heavy tail.
func (h *Host) nextBurst() float64 {
	const gap, fade, tail, largest = 6 * time.Hour, 3 * time.Minute, 2.2, 2.0
	h.burst *= h.kept(fade)
	size := min(0.15*math.Pow(1-h.random.Float64(), -1/tail), largest)
	if h.random.Float64() > h.kept(gap) {
		h.burst += size
	}
	return h.burst
}

// job is 1 while a daily job runs. Its start and length differ a little from day to day.
func (h *Host) job(now time.Time, id uint64, at, usual time.Duration) float64 {
	since := time.Duration(now.Hour())*time.Hour + time.Duration(now.Minute())*time.Minute - at
	if since < 0 || since > 2*usual {
		return 0
	}
	today := rand.New(rand.NewPCG(h.options.Seed+id<<32, uint64(now.Year()*400+now.YearDay())))
	start := today.Float64() * 6 * float64(time.Minute)
	length := (0.88 + 0.24*today.Float64()) * float64(usual)
	if float64(since) < start || float64(since) > start+length {
		return 0
	}
	return 1
}

func plateau(hour, from, to float64) float64 {
	const steepness = 2.2 // Per hour.
	return 1 / (1 + math.Exp(steepness*(from-hour))) / (1 + math.Exp(steepness*(hour-to)))
}

func bump(hour, at, width float64) float64 {
	return math.Exp(-(hour - at) * (hour - at) / (2 * width * width))
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

func (h *Host) measureProcesses(w work) {
	logins := h.set("ssh_in", h.count(w.logins))
	h.set("users", 9+min(math.Floor(w.logins+0.5), 2))
	h.set("rootprocs", 104+h.count(3+4*w.backup+3*w.cron)+logins)
	h.set("otherprocs", math.Round(31+w.web/12+w.readers+w.processes)+h.count(1+w.mailIn))
	h.set("zombies", h.count(0.004))
	cpu := h.set("cpu", min(100, h.noisy(1.2+0.13*w.web+0.4*w.mailIn+0.2*w.mailOut+24*w.backup+6*w.scrub+7*w.cron, 0.1)+w.cpu))
	wait := h.set("iowait", min(100-cpu, h.noisy(0.1+0.003*w.web+9*w.backup+16*w.scrub+w.written/(4*mebibyte), 0.25)))
	kept := h.kept(time.Minute)
	h.load = h.load*kept + (1-kept)*h.noisy(0.04*(cpu+wait)+w.processes/40, 0.25)
	h.set("loadavg", hundredths(h.load))
	h.set("pressure_cpu", min(100, h.noisy(cpu*cpu/160, 0.2)))
	h.set("pressure_io", min(100, h.noisy(1.3*wait, 0.15)))
}

func (h *Host) measureMemory(w work) {
	const total, swap, page = 7.75 * gibibyte, 2 * gibibyte, 4096
	pages := func(bytes float64) float64 { return math.Round(bytes/page) * page }
	wanted := h.noisy(27+0.025*w.web+0.08*w.readers+2.5*w.backup, 0.004) + w.memory
	used := h.set("mem_used", min(96, wanted))
	spare := total * (100 - used) / 100
	cached := h.set("mem_cached", pages(spare*min(0.97, h.noisy(0.78+0.15*max(w.backup, w.scrub), 0.004))))
	h.set("mem_total", total)
	h.set("mem_free", pages(spare-cached))
	swapped := h.set("swap_used", min(100, 1.5+2*max(0, wanted-80)))
	h.set("mem_swap", swap)
	h.set("mem_freeswap", pages(swap*(100-swapped)/100))
	h.set("pressure_memory", min(100, h.noisy(max(0, wanted-80), 0.3)))
	h.set("diskfree", hundredths(max(0, 63-w.disk)))
	h.set("inodesfree", hundredths(91-w.disk/8))
}

func (h *Host) measureTraffic(w work) {
	open := h.set("wwws_in", h.count(0.88*w.web)) + h.set("www_in", h.count(0.12*w.web)) +
		h.set("smtp_in", h.count(w.mailIn)) + h.set("smtp_out", h.count(w.mailOut)) +
		h.set("imaps_in", math.Round(0.85*w.readers)+h.count(0.15*w.readers)) +
		h.set("wwws_out", h.count(0.2+0.01*w.web+3*w.cron)) + h.set("ssh_out", w.backup)
	h.set("postgres_in", h.set("postgres_out", 5+h.count(0.06*w.web))) // Both ends are on this host.
	h.set("conntrack", min(100, 100*(40+6*open)/65536))
	reads := h.set("io_reads", h.noisy(0.4+0.03*w.web+25*w.cron, 0.5)+h.noisy(420*w.backup+900*w.scrub, 0.12))
	writes := h.set("io_writes", h.noisy(4+0.22*w.web+2*w.mailIn+30*w.backup+15*w.cron, 0.18)+w.written/(128<<10))
	h.set("io_readdata", h.noisy(reads*(24e3+70e3*max(w.backup, w.scrub)), 0.15))
	h.set("io_writtendata", h.noisy(writes*14e3+w.written, 0.15))
	h.set("net_in", h.noisy(3e3+1.1e3*w.web+12e3*w.mailIn+2e5*w.backup, 0.2))
	h.set("net_out", h.noisy(4e3+11e3*w.web+15e3*w.mailOut+2e3*w.readers, 0.2)+h.noisy(11*mebibyte*w.backup, 0.08))
}
