//! The searches whose result is stored (`georadiusGeneric`).

use super::geohash::{EARTH_RADIUS, Point};
use crate::command::{float, integer};
use crate::values::{Member, Scored, SortedSet};

/// The commands that can store, by how their words begin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Radius,
    RadiusByMember,
    SearchStore,
}

#[derive(Clone, Copy)]
enum Centre<'a> {
    Point(Point),
    Member(&'a [u8]),
}

/// Lengths are in metres.
enum Area {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
    Polygon(Vec<Point>),
}

impl Area {
    /// The degrees of longitude and of latitude by which it reaches out from its centre, at most.
    fn reach(&self, centre: Point) -> (f64, f64) {
        let (across, up) = match *self {
            Self::Circle { radius } => (radius, radius),
            Self::Box { width, height } => (width / 2.0, height / 2.0),
            Self::Polygon(ref corners) => {
                return corners.iter().fold((0.0, 0.0), |(x, y), it| {
                    let east = (it.longitude - centre.longitude).abs();
                    (east.max(x), (it.latitude - centre.latitude).abs().max(y))
                });
            }
        };
        let latitudes = (up / EARTH_RADIUS).to_degrees();
        // Degrees of longitude are shortest at the edge that is nearer to a pole.
        let narrowing = libm::cos((centre.latitude.abs() + latitudes).min(90.0).to_radians());
        let sine = (across / EARTH_RADIUS / 2.0 / narrowing).min(1.0);
        (2.0 * libm::asin(sine).to_degrees(), latitudes)
    }

    fn contains(&self, centre: Point, point: Point) -> bool {
        match *self {
            Self::Circle { radius } => centre.distance(point) <= radius,
            Self::Box { width, height } => {
                let turn = Point { longitude: centre.longitude, ..point };
                centre.distance(turn) <= height / 2.0 && turn.distance(point) <= width / 2.0
            }
            Self::Polygon(ref corners) => {
                let crosses = |&(a, b): &(&Point, &Point)| {
                    let along = (point.latitude - a.latitude) / (b.latitude - a.latitude);
                    (a.latitude > point.latitude) != (b.latitude > point.latitude)
                        && point.longitude < a.longitude + along * (b.longitude - a.longitude)
                };
                corners.iter().zip(corners.iter().cycle().skip(1)).filter(crosses).count() % 2 == 1
            }
        }
    }
}

pub(super) fn metres_in(unit: &[u8]) -> Option<f64> {
    match &unit.to_ascii_lowercase()[..] {
        b"m" => Some(1.0),
        b"km" => Some(1000.0),
        b"ft" => Some(0.3048),
        b"mi" => Some(1609.34),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Search<'a> {
    centre: Option<Centre<'a>>,
    /// With the metres in its unit.
    area: Option<(Area, f64)>,
    count: Option<usize>,
    takes_any: bool,
    farthest_first: bool,
    stores_distances: bool,
}

impl<'a> Search<'a> {
    /// Reads the words after the source key.
    pub fn parse(form: Form, args: &[&'a [u8]]) -> Option<Self> {
        let implied: &[&[u8]] = match form {
            Form::Radius => &[b"FROMLONLAT", b"BYRADIUS"],
            Form::RadiusByMember => &[b"FROMMEMBER", b"BYRADIUS"],
            Form::SearchStore => &[],
        };
        let (mut search, mut words) = (Self::default(), args.iter().copied());
        for option in implied {
            search.read_place(option, &mut words)?;
        }
        while let Some(option) = words.next() {
            match (&option.to_ascii_uppercase()[..], form) {
                (b"ANY", _) => search.takes_any = true,
                (order @ (b"ASC" | b"DESC"), _) => search.farthest_first = order == b"DESC",
                (b"COUNT", _) => {
                    let count = integer(words.next()?).filter(|&count| count > 0)?;
                    search.count = count.try_into().ok();
                }
                (b"STOREDIST", Form::SearchStore) => search.stores_distances = true,
                (option, Form::SearchStore) => search.read_place(option, &mut words)?,
                (store @ (b"STORE" | b"STOREDIST"), _) => {
                    words.next()?;
                    search.stores_distances = store == b"STOREDIST";
                }
                _ => return None,
            }
        }
        let is_whole = search.centre.is_some() && search.area.is_some();
        (is_whole && (search.count.is_some() || !search.takes_any)).then_some(search)
    }

    /// Reads the words of an option that gives the centre or the area.
    fn read_place(
        &mut self,
        option: &[u8],
        words: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Option<()> {
        let length = |word| float(word).filter(|&length| length >= 0.0);
        match (option, self.centre.is_some(), self.area.is_some()) {
            (b"FROMMEMBER", false, _) => self.centre = Some(Centre::Member(words.next()?)),
            (b"FROMLONLAT", false, _) => {
                self.centre = Some(Centre::Point(Point::parse(words.next()?, words.next()?)?));
            }
            (b"BYRADIUS", _, false) => {
                let (radius, unit) = (length(words.next()?)?, metres_in(words.next()?)?);
                self.area = Some((Area::Circle { radius: radius * unit }, unit));
            }
            (b"BYBOX", _, false) => {
                let (width, height) = (length(words.next()?)?, length(words.next()?)?);
                let unit = metres_in(words.next()?)?;
                self.area = Some((Area::Box { width: width * unit, height: height * unit }, unit));
            }
            (b"BYPOLYGON", false, false) => {
                let count = integer(words.next()?).filter(|&count| count >= 3)?;
                let corners = (0..count).map(|_| Point::parse(words.next()?, words.next()?));
                let corners: Vec<_> = corners.collect::<Option<_>>()?;
                let mean =
                    |of: fn(&Point) -> f64| corners.iter().map(of).sum::<f64>() / count as f64;
                let (longitude, latitude) = (mean(|it| it.longitude), mean(|it| it.latitude));
                self.centre = Some(Centre::Point(Point { longitude, latitude }));
                self.area = Some((Area::Polygon(corners), 1.0));
            }
            _ => return None,
        }
        Some(())
    }

    /// What is to be stored. None if the centre is a member that the set does not have.
    pub fn run(&self, set: &SortedSet) -> Option<Vec<Scored>> {
        let centre = match self.centre? {
            Centre::Point(point) => point,
            Centre::Member(name) => Point::of_score(set.score(&Member::abridged(name))?),
        };
        let (area, unit) = self.area.as_ref()?;
        let (longitudes, latitudes) = area.reach(centre);
        let rank = |score: u64| set.count_below(score as f64, false);
        let count = self.count.unwrap_or(usize::MAX);
        let mut found: Vec<_> = (centre.scores_around(longitudes, latitudes).into_iter())
            .flat_map(|scores| set.at_ranks(rank(scores.start)..rank(scores.end)))
            .map(|it| (Point::of_score(it.score), it))
            .filter(|&(point, _)| area.contains(centre, point))
            .map(|(point, it)| (centre.distance(point) / unit, it))
            .take(if self.takes_any { count } else { usize::MAX })
            .collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        if self.farthest_first {
            found.reverse();
        }
        let stored = |(distance, it): (f64, &Scored)| {
            Scored::new(if self.stores_distances { distance } else { it.score }, it.member.clone())
        };
        Some(found.into_iter().take(count).map(stored).collect())
    }
}
