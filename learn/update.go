package learn

// learn applies an assessed sample to every part of the model.
func (m *Model) learn(s *sample) {
	if s.tick.samples == 0 {
		m.profile.mean = s.value
	}
	if finer := m.pace.advance(s.tick); finer > 1 {
		m.refine(finer)
	}
	m.resolution = s.resolution
	m.outlook = s.outlook
	if s.value != m.profile.mean {
		m.profile.wake(s.outlook.slot, m.pace.age)
	}

	m.visits.add(s, s.value-m.level.shift, &m.profile)
	m.recent.add(s)
	m.smoothed = s.smoothed
	if !s.rare {
		m.profile.follow(s)
		m.level.learn(s, m.spread)
		m.learnSpread(s)
		m.deviation.learn(s)
	}
	if !s.rare || !m.excursion.rareNow(s.direction) {
		// A fault counts once among the series' large values, however long it lasts.
		m.tails.learn(s)
	}
	m.records.learn(s, m.settings.Memory.Seconds())
	if shift, lasting := m.excursion.learn(s); lasting {
		m.level.shift += shift
	}
	m.incident.learn(s)
	if days := m.extremes.add(s); days > 0 {
		m.distribution.age(float64(days) * day / m.settings.Memory.Seconds())
	}
	m.distribution.add(s.verdict)
}

// refine prepares for samples that come many times as often as those learned so far, as when a
// daemon starts on imported ten-minute averages. Averages are calmer than what they were
// made from, so bands are widened, and tails learned afresh.
func (m *Model) refine(times float64) {
	widen := widening(times)
	m.profile.widen(widen)
	m.spread *= widen
	m.recent.widen(widen)
	m.tails.reopen()
}
