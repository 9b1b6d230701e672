package learn

// This file holds every number that was chosen by measurement; `make scores` shows what a change to
// one does. The span of an average is given in seconds and in samples, which are added, so that it
// means something at any sampling interval.

// The weekly profile (profile.go).
const (
	// dayVisitAge is how much of Settings.Memory one visit to a time of day uses up. Days are
	// forgotten faster than weeks: they have more visits to average, and must follow changes sooner.
	dayVisitAge = 5.0 * day
	// The span of the series' mean, and of other slow averages.
	meanSeconds = 10.0 * hour
	meanSamples = 50.0
	// meanPull is the most, in scales, that one sample counts against a slow mean.
	meanPull = 20.0
	// A layer's offset d is shrunk by the factor d² / (d² + shrink·spread²/visits).
	dayShrink  = 0.13
	kindShrink = 7.0
	weekShrink = 4.0
	// Ageing leaves about these many effective visits in a cell.
	dayVisits  = 10
	weekVisits = 5
	// alikeSpreads is how near workdays and weekends must be to share their spread.
	alikeSpreads = 4.0
	// meanClip is the most, in noise widths, that one visit counts against a cell's mean.
	meanClip = 4.0
	// A slot seen once, or twice, has a band that is wider by these shares of its offset.
	uncertaintyOnce  = 0.45
	uncertaintyTwice = 0.085
	// outlierNoises is how far, in noise widths, a visit's mean must be from its forecast to be an outlier.
	outlierNoises = 13.0
	// burstSpread is about what a short burst adds to a slot's spread, over what it adds to its mean.
	burstSpread = 1.6
)

// A slot and its neighbours (outlook.go).
const (
	// priorVisits is the weight of the series' own spread beside that of the slots.
	priorVisits = 6.0
	// Slots whose means are more than edgeSpreads spreads apart lie across the edge of a job.
	edgeSpreads = 8.0
	// jobEdge is how many noise widths the envelope must span to count as the edge of a job.
	jobEdge = 4.0
	// noisyShare is how much of a noisy slot's spread stands, whatever the rest of the week is like.
	noisyShare = 0.9
	// A weekday whose offset or spread is over standsOut spreads has a job of its own, whose spread
	// is at least minJobSpread of that offset.
	standsOut    = 3.0
	minJobSpread = 0.04
	// A job shorter than a slot hardly moves the slot's mean, but shows in its spread. What that has
	// over burstAt times its neighbours' widens the envelope by burstReach times, and the slot's
	// spread is burstVaries times that excess.
	burstAt     = 2.5
	burstReach  = 4.5
	burstVaries = 2.0
)

// The level and the band (forecast.go).
const (
	// How long the level and its slope take to follow a change. A young series' slope takes
	// youngSlope of its age.
	levelSeconds = 8.3 * hour
	slopeSeconds = 4.6 * day
	youngSlope   = 0.7
	// Slots whose noise is over levelCalm times the series' spread count by its inverse square.
	levelCalm = 3.0
	// The most that one sample counts: toward the level, in scales, and toward a spread, in noise widths.
	levelClip  = 3.0
	spreadClip = 6.0
	// No scale is under these shares of the resolution, or of the series' range.
	resolutionFloor = 0.5
	rangeFloor      = 0.007
	// Where the series holds a level clearSpreads spreads clear of zero, the floor from the range
	// is at most that level, or a few giant spikes would hide a hundredfold rise.
	clearSpreads = 6.0
	// The deviation that users see is calibrated. A sample beyond dev2 costs 1 and one beyond dev3
	// costs dev3Cost, and each side's factor is steered to a mean cost of targetCost.
	dev3Cost   = 5.0
	targetCost = 0.06
	// The span over which the factors move, and how far one unit of cost moves them over it.
	calibrationSeconds = 2.3 * day
	calibrationSamples = 100.0
	calibrationRate    = 4.0
	// The factors start at firstFactor, and stay above minFactor.
	firstFactor = 1.2
	minFactor   = 0.6
)

// The views of a sample (views.go).
const (
	// The departure's and the jump's limits are multiples of their tails' upper quantiles. Where a
	// quantile is over the light one, large values are the series' habit, and the limit grows faster.
	departureTimes = 2.6
	departureLight = 1.8
	jumpTimes      = 3.6
	jumpLight      = 2.2
	// minDeparture is the least limit of a departure, in scales.
	minDeparture = 4.4
	// The factors by which a record must be beaten.
	valueMargin     = 1.05
	slowMargin      = 1.8
	residualMargin  = 1.25
	roughnessMargin = 1.2
	// The record of roughness is taken as at least roughFloors floors.
	roughFloors = 3.0
	// The averages' margins are wider by youngMargin / (1 + days learned): they have had few
	// chances to set a record.
	youngMargin = 0.85
	// A sample is isolated if the one before was within loneScales of the forecast. Heavy tails
	// throw those up by themselves, so their margins are wider.
	loneScales = 3.0
	// A jump or a record counts only as far as it is also too large for white noise. These are
	// the limits, in widths of that noise.
	jumpChance      = 4.5
	sampleChance    = 5.35
	lastingChance   = 0.69
	roughnessChance = 1.4
	// lastingChance holds for an average of lastingSamples. With fewer, chance moves it further.
	lastingSamples = 54.0
	// An average counts only while the present sample agrees with it: by agreeChance widths,
	// and by agreeShare of the average. So it stops as soon as the fault does.
	agreeChance = 0.6
	agreeShare  = 0.5
	// otherViewsWeight is the weight of the other views beside the strongest.
	otherViewsWeight = 0.4
	// leapShare is the strength from which a jump or a lasting shift is called a leap.
	leapShare = 0.75

	// The span of the local size of jumps.
	localSeconds = 40.0 * minute
	localSamples = 140.0
	// The scale of a jump is a blend of the local and usual jumps and of the slot's own scale.
	localShare = 0.35
	usualShare = 0.83
	slotShare  = 0.1
	// jumpClip is the most, in scales, that one jump counts toward those means.
	jumpClip = 4.0
	// swingShare times the change that the profile foresaw is taken off a jump.
	swingShare = 1.3
	// A jump counts for no more than awayShare times the residual: a return to normal is no news.
	awayShare = 2.0

	// The spans of the slow mean, the long-run mean and the roughness.
	slowSeconds   = 4.0 * hour
	slowSamples   = 4.0
	centreSeconds = 2.3 * day
	roughSeconds  = 40.0 * minute
	roughSamples  = 30.0
)

// Quantiles and records (limits.go).
const (
	// The shares of samples that pass the upper and the far quantile.
	upperShare = 0.008
	farShare   = 0.001
	// The quantiles start at firstUpper and firstFar, and never fall under minQuantile.
	firstUpper  = 1.8
	firstFar    = 4.5
	minQuantile = 1.6
	// A sample past a quantile raises it by youngSteps over the samples seen, within [minStep, maxStep].
	youngSteps = 50.0
	minStep    = 0.004
	maxStep    = 0.06
	// A tail is heavy by how far far/upper is over lightRatio, but only as far as upper is over
	// lightUpper: a few faults on a tight band do not make it heavy.
	lightRatio = 1.2
	lightUpper = 2.7
	maxHeavy   = 1.27
	// Records are entered by stages of stageSeconds and minStageSamples, or youngStage of a young series' life.
	stageSeconds    = 19.6 * hour
	minStageSamples = 8.0
	youngStage      = 0.2
	// recordMemories is how many of Settings.Memory it takes for a record to fade.
	recordMemories = 1.4
	// One sample counts as at most maxPullRanges times the series' range, which is taken as at
	// least minRangeFloors floors.
	maxPullRanges  = 3.0
	minRangeFloors = 6.0
)

// The course of an anomaly (excursion.go).
const (
	// stayShare is the score down to which an anomaly goes on, so that it does not flap.
	stayShare = 0.9
	// Each doublingSeconds of an excursion double the limit.
	doublingSeconds = 85.0 * minute
	// It ends when the sample and the recent median are both within backScales scales.
	backScales = 0.4
	// The span of the mean residual during it.
	residualSeconds = 1.0 * hour
	residualSamples = 4.0
)

const (
	youngBlock       = 0.12
	fastGain         = 0.27
	baseSeconds      = 170.0
	baseSamples      = 4.0
	driftGain        = 0.3
	envelopeShare    = 1.0
	hostDeviations   = 0.5
	hostRange        = 0.1
	changeDeviations = 0.23
	changeRange      = 0.15
	hostClip         = 20.0
	changeAway       = 1.6
	driftClip        = 4.0
	driftFloor       = 0.63
	shiftAgree       = 1.3
	memberBlock      = 28000.0
	memberShare      = 0.63
	onsetFrom        = 1.0
	toldSeconds      = 1.0 * hour
	joinSeconds      = 30.0 * minute
	toldFrom         = 1.0
	shiftFrom        = 0.45
	shiftCap         = 1.5
	changeFrom       = 0.17
	changeCap        = 0.46
	driftFrom        = 0.5
	driftCap         = 0.51
	shiftMargin      = 1.7
	changeMargin     = 1.0
	driftMargin      = 2.0
	singleMargin     = 1.3
	viewPower        = 5.1
	hostBlock        = 57000.0
	hostShare        = 0.6
	newsCap          = 3.0
	newsFrom         = 0.76
	onsetBonus       = 0.5
	freezeMemories   = 4.0
	freezeAge        = 3.0 * day
	freezeMargin     = 3.0
	freezeSamples    = 12.0
	dueNoises        = 15.0
	missedShare      = 0.25
	missGain         = 0.25
	firstMissRate    = 0.5
	reliableRate     = 0.1
	missedScore      = 2.0
	maxTolerance     = 3.0
	grossLoss        = 0.2
	grossRise        = 2.0
	grossSeconds     = 1.0 * hour
	refitShare       = 0.03
	alikeTimes       = 2.0
	overrunTimes     = 1.5
	floodTimes       = 4.0
	clearShare       = 0.1
	onceNoises       = 13.0
	onceTimes        = 4.0
	returnTimes      = 2.0
	grossRanges      = 2.0
	grossScales      = 5.0
	toleratedFrom    = 1.0
	leftOut          = 2.0
	stillFloor       = 0.3
	minSpreadSeconds = 3.0 * day
	fitSpreads       = 1.5
	fitSeconds       = 10.0 * hour
	goneGain         = 0.25
	onceMargin       = 1.0
	roughAfter       = 2.0
	shiftFloor       = 0.42
	changeFloor      = 0.21
	singleFloor      = 3.0
	leanFloor        = 0.1
	newsEvidence     = 0.25
	failureScore     = 2.0
	singleMix        = 0.77
	singleGross      = 1.5
	strangeKeep      = 0.5
	groupShare       = 0.3
	symptomWeight    = 0.7
	demandWeight     = 0.7
	blameClip        = 100.0
	companyFrom      = 0.3
	companyPower     = 1.0
	hostLimit        = 1.0
	youngHost        = 0.6
	youngSeconds     = 86400.0
	rawShare         = 1.0
	returnShare      = 0.3
	olderWeight      = 0.4
	companySeconds   = 3.0 * day
	companySamples   = 200.0
	companyRidge     = 0.0002
	companyCap       = 0.5
)
