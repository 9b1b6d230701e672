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
	dayShrink  = 0.15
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
	uncertaintyTwice = 0.1
	// outlierNoises is how far, in noise widths, a visit's mean must be from its forecast to be an outlier.
	outlierNoises = 12.0
	// A first visit did not come again if the second is onceTimes nearer to the series' mean.
	onceTimes = 4.0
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
	levelSeconds = 8.0 * hour
	slopeSeconds = 5.0 * day
	youngSlope   = 0.7
	// Slots whose noise is over levelCalm times the series' spread count by its inverse square.
	levelCalm = 3.0
	// The most that one sample counts: toward the level, in scales, and toward a spread, in noise widths.
	levelClip  = 3.0
	spreadClip = 6.0
	// No scale is under these shares of the resolution, or of the series' range.
	resolutionFloor = 0.5
	rangeFloor      = 0.007
	// A series that never moves has stillFloor more of its range.
	stillFloor = 0.3
	// Where the series holds a level clearSpreads spreads clear of zero, the floor from the range
	// is at most clearShare of that level, or a few giant spikes would hide an outage.
	clearSpreads = 6.0
	clearShare   = 0.1
	// The deviation that users see is calibrated. A sample beyond dev2 costs 1 and one beyond dev3
	// costs dev3Cost, and each side's factor is steered to a mean cost of targetCost.
	dev3Cost   = 5.0
	targetCost = 0.06
	// The span over which the factors move, and how far one unit of cost moves them over it.
	calibrationSeconds = 2.0 * day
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
	youngMargin = 0.8
	// A sample is isolated if the one before was within loneScales of the forecast. Heavy tails
	// throw those up by themselves, so their margins are wider.
	loneScales = 3.0
	// A jump or a record counts only as far as it is also too large for white noise. These are
	// the limits, in widths of that noise.
	jumpChance      = 4.5
	sampleChance    = 5.5
	lastingChance   = 0.7
	roughnessChance = 1.4
	// lastingChance holds for an average of lastingSamples. With fewer, chance moves it further.
	lastingSamples = 50.0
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
	localSamples = 150.0
	// The scale of a jump is a blend of the local and usual jumps and of the slot's own scale.
	localShare = 0.35
	usualShare = 0.8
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
	centreSeconds = 4.0 * day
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
	maxHeavy   = 1.25
	// Records are entered by stages of stageSeconds and minStageSamples, or youngStage of a young series' life.
	stageSeconds    = 20.0 * hour
	minStageSamples = 8.0
	youngStage      = 0.2
	// recordMemories is how many of Settings.Memory it takes for a record to fade.
	recordMemories = 1.5
	// A record that only one anomaly has reached falls to onceMargin times further out than the next.
	onceMargin = 1.0
	// One sample counts as at most maxPullRanges times the series' range, which is taken as at
	// least minRangeFloors floors.
	maxPullRanges  = 3.0
	minRangeFloors = 6.0
)

// The course of an anomaly (excursion.go).
const (
	// stayShare is the score down to which an anomaly goes on, so that it does not flap.
	stayShare = 0.9
	// Each doublingSeconds of an excursion double the limit, up to maxTolerance times.
	doublingSeconds = 90.0 * minute
	maxTolerance    = 3.0
	// It ends when the sample and the recent median are both within backScales scales.
	backScales = 0.4
	// It is gross if under grossLoss of what was expected is left, or if the residual is over
	// grossTimes both what was expected and the series' range.
	grossLoss  = 0.2
	grossTimes = 2.0
	// A gross excursion stays anomalous while it is grossScales scales out. After grossSeconds the
	// level no longer follows it.
	grossScales  = 5.0
	grossSeconds = 1.0 * hour
	// The span over which its present level is measured.
	residualSeconds = 1.0 * hour
	residualSamples = 4.0
	// The profile is scaled again when the fit's slope has moved by refitShare.
	refitShare = 0.03
	// At an accepted level the spread is at least fitSpreads times the fit's error. That fades over minSpreadSeconds.
	fitSpreads       = 1.5
	minSpreadSeconds = 3.0 * day
	// A series that is scaled by less than goneGain has all but gone.
	goneGain = 0.25
	// A return is within returnShare of the former level, and within returnTimes of the way back to it.
	returnShare = 0.3
	returnTimes = 2.0
)

// Absence (absence.go).
const (
	// A run of equal values is too long at freezeMargin times the longest before it, plus freezeSamples.
	freezeMargin  = 3.0
	freezeSamples = 12.0
	// Runs are judged from freezeAge on, and fade over freezeMemories of Settings.Memory.
	freezeAge      = 3.0 * day
	freezeMemories = 4.0
	// A job stands dueNoises noise widths above its surroundings, and is missed if under missedShare of that shows.
	dueNoises   = 15.0
	missedShare = 0.25
	// The share of missed jobs starts at firstMissRate and moves by missGain. While it is under
	// reliableRate, a miss scores missedScore.
	firstMissRate = 0.5
	missGain      = 0.25
	reliableRate  = 0.1
	missedScore   = 2.0
)

// Jobs outside the week (schedule.go), the warm-up (warmup.go) and blocks (peaks.go).
const (
	// Runs of a job are within alikeTimes of each other in size and length. One may last
	// overrunTimes as long as the longest.
	alikeTimes   = 2.0
	overrunTimes = 1.5
	// A flood in the warm-up is floodTimes every other value.
	floodTimes = 4.0
	// While a series is young, a block is youngBlock of its life.
	youngBlock = 0.12
)

// A series as a witness for its host (member.go).
const (
	// Its ordinary peak is the memberShare quantile of the maxima of blocks of memberBlock.
	memberBlock = 8.0 * hour
	memberShare = 0.6
	// The unit of each view is that peak, plus deviationShare of the deviation (half of that for
	// change and unrest), plus a share of the daily range. It is at least levelShare of the level.
	deviationShare = 0.5
	shiftRange     = 0.1
	changeRange    = 0.18
	unrestRange    = 0.03
	spikeRange     = 0.07
	levelShare     = 0.05
	// maxStrangeness is the most that a residual counts, in units.
	maxStrangeness = 20.0
	// fastGain is a sample's weight in the residual's fast mean. The spans of the other means follow.
	fastGain      = 0.25
	baseSeconds   = 3.0 * minute
	baseSamples   = 3.0
	unrestSeconds = 10.0 * minute
	unrestSamples = 6.0
	// A sample leans by at most leanClip deviations, with the weight leanGain. The unit of leaning is its peak plus leanUnit.
	leanGain = 0.35
	leanClip = 3.0
	// It counts for at most leanShifts times its shift.
	leanShifts = 2.5
	// It is measured from a mean over this span, so that a slow drift is no leaning.
	leanSeconds = 30.0 * minute
	leanSamples = 10.0
	leanUnit    = 0.1
	// unrestClip is the most that one sample adds to the unrest, in units of change.
	unrestClip = 1.5
	// In each view a series counts from so many units, and levels off so many units further on.
	shiftFrom  = 0.25
	shiftCap   = 1.5
	changeFrom = 0.2
	changeCap  = 0.5
	unrestFrom = 0.25
	unrestCap  = 0.7
	spikeFrom  = 0.7
	spikeCap   = 1.5
	leanFrom   = 0.5
	leanCap    = 0.5
	// In the change view, a series counts 1 - rarityWeight/2 times at a score of 0, and 1 + rarityWeight/2 times at 1.
	rarityWeight = 1.0
	// Trouble is more than a blip after lastingRounds, and lastingSeconds of rounds a minute or more apart.
	lastingRounds  = 3
	lastingSeconds = 5.0 * minute
	// The single view takes the series' score, times singleGross for a gross fault, but at most its size
	// in units. It grows by lastingBonus over bonusRounds.
	singleGross  = 1.5
	lastingBonus = 2.0
	bonusRounds  = 20.0
	// A series' evidence is divided by 1 + youngPenalty / (1 + (age/youngSeconds)²).
	youngPenalty = 0.6
	youngSeconds = 3.0 * day
	// strangenessKept is how much of a series' strangeness outlasts a round.
	strangenessKept = 0.75
)

// The host's verdict (host.go).
const (
	// Its ordinary peak is the hostShare quantile of the maxima of blocks of hostBlock. That is low,
	// since a host may well have trouble on every other day.
	hostBlock = 1.0 * day
	hostShare = 0.3
	// A view's limit is its gap over that peak, and its origin at most originBelow under it.
	shiftGap    = 2.0
	changeGap   = 0.5
	unrestGap   = 1.5
	spikeGap    = 0.55
	leanGap     = 0.7
	singleGap   = 3.5
	originBelow = 1.0
	// While the host leans, a series' leaning is strangeness too: times the square of the view's strength, up to maxLean.
	maxLean = 1.5
	// failureScore is the least that a failure scores.
	failureScore = 2.0
	// Which series move together is learned from moves of over companyFrom units, over this span.
	// companyRidge leaves a series that seldom moves a whole witness.
	companyFrom    = 0.3
	companySeconds = 2.0 * week
	companySamples = 200.0
	companyRidge   = 0.0002
	// A round is calm under calmScore. What its score, at most newsCap, has over that is evidence for news.
	calmScore = 0.75
	newsCap   = 3.0
	// Series that become strange within joinSeconds of news are part of it. One that has been calm for as long
	// is news again if it lasts, but a blip only after toldSeconds. Any that is worseTimes as strange is at once.
	joinSeconds = 15.0 * minute
	toldSeconds = 2.0 * hour
	worseTimes  = 4.0
)

// The ranking of causes (causes.go). All but recentRounds are factors of a series' weight.
const (
	// Over recentRounds from its onset, a series' weight falls toward olderWeight.
	recentRounds = 10.0
	olderWeight  = 0.25
	// onsetBonus is added for each round by which it was ahead of the strangest series.
	onsetBonus = 0.4
	// These are for a series that is down or crashing, and for the roles that follow from trouble more than they cause it.
	failureWeight = 10.0
	symptomWeight = 0.8
	demandWeight  = 0.5
)
