//! Values, described by their type and size alone.

/// A value's type, and as much of its encoding as bears on memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Kind {
    /// A string that is not an integer.
    #[default]
    Text,
    /// A string that is a 64-bit integer.
    Integer,
    /// An integer from 0 to 9999, which some versions share between keys.
    SmallInteger,
    /// A string that has been changed in place; `elements` holds its capacity.
    Appended,
    /// A hash.
    Hash,
    /// A set.
    Set,
    /// A set of integers; `size` is the bytes that one takes when packed: 2, 4 or 8.
    IntegerSet,
    /// A sorted set.
    SortedSet,
    /// A list.
    List,
    /// A hash that is held in a table however small it is, because of one long element, say.
    UnpackedHash,
    /// The same for a set.
    UnpackedSet,
    /// The same for a sorted set.
    UnpackedSortedSet,
    /// A stream or module value: `elements` allocations of `size` bytes.
    Opaque,
    /// A hash whose fields are known. For this and the kinds below, see [`Value::measured`].
    MeasuredHash,
    /// A set whose members are known.
    MeasuredSet,
    /// A sorted set whose members are known.
    MeasuredSortedSet,
    /// A list whose elements are known.
    MeasuredList,
    /// A stream whose entries are known.
    MeasuredStream,
}

/// How a server holds a collection, by the names of `OBJECT ENCODING`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the server's")]
pub enum Encoding {
    /// Or before 7.0 a ziplist.
    Listpack,
    ListpackEx,
    Intset,
    Hashtable,
    Skiplist,
    Quicklist,
    Stream,
}

impl Kind {
    /// Whether this is one of the encodings of a string.
    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text | Self::Integer | Self::SmallInteger | Self::Appended)
    }

    /// Whether a value of this kind says what memory it takes, rather than how long its elements are.
    #[inline]
    pub fn is_measured(self) -> bool {
        self as u8 >= Self::MeasuredHash as u8
    }

    /// Whether a command made for `other` works on a value of this kind.
    pub fn same_type(self, other: Self) -> bool {
        self.plain() == other.plain()
    }

    /// The type without its encoding.
    fn plain(self) -> Self {
        match self {
            Self::Integer | Self::SmallInteger | Self::Appended => Self::Text,
            Self::UnpackedHash | Self::MeasuredHash => Self::Hash,
            Self::IntegerSet | Self::UnpackedSet | Self::MeasuredSet => Self::Set,
            Self::UnpackedSortedSet | Self::MeasuredSortedSet => Self::SortedSet,
            Self::MeasuredList => Self::List,
            Self::MeasuredStream => Self::Opaque,
            plain => plain,
        }
    }
}

/// What the server knows of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[repr(C, packed(2))] // Keeps a stored key within 32 bytes.
pub struct Value {
    /// The length of a string, or the mean length of a collection's elements.
    pub size: u32,
    /// The number of elements in a collection.
    pub elements: u32,
    /// The mean length of a hash's field names.
    pub field_size: u8,
    /// The type.
    pub kind: Kind,
}

impl Value {
    /// A string of `size` bytes that is not an integer.
    #[inline]
    pub const fn text(size: u32) -> Self {
        Self { size, elements: 0, field_size: 0, kind: Kind::Text }
    }

    /// The string that spells `number`.
    pub fn integer(number: i64) -> Self {
        let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
        let kind = if (0..10_000).contains(&number) { Kind::SmallInteger } else { Kind::Integer };
        Self { kind, ..Self::text(digits + u32::from(number < 0)) }
    }

    /// A hash of `elements` fields with these mean lengths.
    pub fn hash(elements: u32, field_size: u32, size: u32) -> Self {
        let short_field = field_size.try_into().unwrap_or(u8::MAX);
        let size = size.saturating_add(field_size - u32::from(short_field));
        Self { size, elements, field_size: short_field, kind: Kind::Hash }
    }

    /// The same value, known to be held in a table whatever its mean element suggests.
    #[must_use]
    pub fn unpacked(self) -> Self {
        let kind = match self.kind {
            Kind::Hash => Kind::UnpackedHash,
            Kind::Set => Kind::UnpackedSet,
            Kind::SortedSet => Kind::UnpackedSortedSet,
            other => other,
        };
        Self { kind, ..self }
    }

    /// A collection of a measured `kind` that takes `bytes` outside its object, up to 32 GiB.
    pub fn measured(kind: Kind, encoding: Encoding, elements: u64, bytes: u64) -> Self {
        let saturated = |count: u64| count.try_into().unwrap_or(u32::MAX);
        let (size, elements) = (saturated(bytes.div_ceil(8)), saturated(elements));
        Self { size, elements, field_size: encoding as u8, kind }
    }

    /// The encoding and bytes of a [`measured`](Self::measured) value.
    pub fn measurement(self) -> Option<(Encoding, u64)> {
        use Encoding::*;
        let encodings = [Listpack, ListpackEx, Intset, Hashtable, Skiplist, Quicklist, Stream];
        let encoding =
            encodings.get(usize::from(self.field_size)).filter(|_| self.kind.is_measured())?;
        Some((*encoding, 8 * u64::from(self.size)))
    }

    /// A collection of `elements` members, each of `size` bytes.
    pub const fn collection(kind: Kind, elements: u32, size: u32) -> Self {
        Self { size, elements, field_size: 0, kind }
    }
}
