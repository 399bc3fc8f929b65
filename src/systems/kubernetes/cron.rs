//! Cron schedules, read in UTC.

use croner::parser::CronParser;
use croner::{Cron, Weekday};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

pub struct Schedule {
    cron: Cron,
    is_for_every_hour: bool,
}

impl Schedule {
    pub fn parse(text: &str) -> Option<Self> {
        let text = if text == "@midnight" { "@daily" } else { text };
        let cron = CronParser::builder().sloppy_ranges(true).build().parse(text).ok()?;
        let is_for_every_hour = text == "@hourly" || text.split_whitespace().skip(1).eq(["*"; 4]);
        Some(Self { cron, is_for_every_hour })
    }

    /// Whether it fires in the minute of `time`.
    pub fn fires(&self, time: Timestamp) -> bool {
        let pattern = &self.cron.pattern;
        let at = TimeZone::UTC.to_datetime(time);
        let [hour, minute] = [at.hour(), at.minute()].map(|number| number.unsigned_abs().into());
        let fields = [pattern.minute_match(minute), pattern.hour_match(hour)];
        fields.iter().all(|field| matches!(field, Ok(true))) && self.fires_on(at.date())
    }

    fn fires_on(&self, date: Date) -> bool {
        let pattern = &self.cron.pattern;
        let [month, day] = [date.month(), date.day()].map(|number| number.unsigned_abs().into());
        let weekday =
            Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset().unsigned_abs().into());
        let fields = [pattern.month_match(month), pattern.day_match(date.year().into(), month, day, weekday)];
        fields.iter().all(|field| matches!(field, Ok(true)))
    }

    /// Whether it names only days that no year has, such as 31 February.
    pub fn never_fires(&self) -> bool {
        let mut leap_year = jiff::civil::date(2028, 1, 1).series(1.day()).take(366);
        !leap_year.any(|date| self.fires_on(date))
    }

    /// Whether a run was due between the two, whatever the time zone. It looks back 35 days.
    pub fn was_due(&self, since: Timestamp, until: Timestamp) -> bool {
        // A zone is up to 14 hours off UTC. The further minute is for the controller to act.
        let margin = SignedDuration::from_mins(if self.is_for_every_hour { 1 } else { 14 * 60 + 1 });
        let minutes = until.checked_sub(margin).unwrap_or(since).series((-1).minute()).take(35 * 24 * 60);
        let between = minutes.take_while(|time| time.duration_since(since) >= margin);
        // Some zones are off by half an hour, or by three quarters.
        [0, 30, 45].into_iter().all(|offset: i64| {
            between
                .clone()
                .any(|time| time.checked_add(offset.minutes()).is_ok_and(|local| self.fires(local)))
        })
    }

    /// The seconds between its next two runs, if both are within two days.
    pub fn period(&self, now: Timestamp) -> Option<u64> {
        let mut runs = now.series(1.minute()).take(2 * 24 * 60 + 1).filter(|time| self.fires(*time));
        let first = runs.next()?;
        Some(runs.next()?.duration_since(first).as_secs().unsigned_abs())
    }
}
