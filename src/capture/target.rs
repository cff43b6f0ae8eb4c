//! The server that a URL names, and how to log in to it. No message repeats the URL.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, IntoConnectionInfo};

use super::tls::{Tls, TlsOptions};
use crate::{Error, Result};

const FORMS: &str = "write redis://[[USER]:PASSWORD@]HOST[:PORT], the same with rediss:// for TLS, \
                     or unix:///PATH";

/// Where a server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(formatter, "{host}:{port}"),
            Self::Unix(path) => write!(formatter, "{}", path.display()),
        }
    }
}

/// A user and a password, either of which may be missing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

/// All that it takes to connect. The other nodes of a cluster differ only in their address.
pub struct Target {
    pub address: Address,
    pub(super) login: Login,
    pub(super) tls: Option<Tls>,
}

impl Target {
    /// `given` wins over the URL, and that over `fallback_password`.
    pub fn new(
        url: &str,
        given: Login,
        fallback_password: Option<Vec<u8>>,
        tls: &TlsOptions,
    ) -> Result<Self> {
        let has_password = given.password.is_some() || fallback_password.is_some();
        let (address, in_url, secure) = parse(url, has_password)
            .ok_or_else(|| Error::input(format!("the server's URL cannot be read; {FORMS}")))?;
        let login = Login {
            user: given.user.or(in_url.user),
            password: given.password.or(in_url.password).or(fallback_password),
        };
        let tls = match &address {
            _ if !secure && *tls == TlsOptions::default() => None,
            Address::Tcp(host, _) => Some(Tls::new(tls, host)?),
            Address::Unix(_) => {
                return Err(Error::input("a Unix socket has no TLS; leave out the TLS options"));
            }
        };
        Ok(Self { address, login, tls })
    }
}

/// The address, the login, and whether the scheme asks for TLS. The login is cut off first, because
/// people paste passwords with `/`, `#` or `@` unescaped, which a URL parser takes for the host.
fn parse(url: &str, has_password: bool) -> Option<(Address, Login, bool)> {
    let url = url.trim();
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme.to_lowercase(), rest),
        None if url.starts_with(['/', '.']) => ("unix".to_owned(), url),
        None if url.starts_with("unix:") => ("unix".to_owned(), &url["unix:".len()..]),
        None => url.rsplit_once(':')?.1.parse::<u16>().ok().map(|_| ("redis".to_owned(), url))?,
    };
    let is_unix = ["unix", "redis+unix", "valkey+unix"].contains(&&*scheme);
    let secure = ["rediss", "valkeys"].contains(&&*scheme);
    if !is_unix && !secure && !["redis", "valkey"].contains(&&*scheme) {
        return None;
    }
    let decoded = |text: &str| (!text.is_empty()).then(|| percent_decode_str(text).collect());
    let mut login = Login::default();
    let (rest, query) = match rest.split_once('?') {
        Some((rest, query)) if query.contains("pass=") || query.contains("password=") => {
            (rest, query)
        }
        _ => (rest, ""),
    };
    let (credentials, place) = match rest.rsplit_once('@') {
        Some(parts) if !(is_unix && rest.starts_with(['/', '.'])) => parts,
        _ => ("", rest),
    };
    match credentials.split_once(':') {
        Some((user, password)) => (login.user, login.password) = (decoded(user), decoded(password)),
        // redis-cli takes a lone word for the password, and other clients for the user.
        None if has_password => login.user = decoded(credentials),
        None => login.password = decoded(credentials),
    }
    let (place, other_query) = place.split_once('?').unwrap_or((place, ""));
    for part in query.split('&').chain(other_query.split('&')) {
        match part.split_once('=') {
            Some(("user" | "username", user)) => login.user = decoded(user),
            Some(("pass" | "password", password)) => login.password = decoded(password),
            _ => {}
        }
    }
    if is_unix {
        let path = percent_decode_str(place).decode_utf8().ok()?;
        // A colon is a password whose `@` was left out.
        let is_path = !path.is_empty() && !path.split('/').next()?.contains(':');
        return is_path.then(|| (Address::Unix(path.as_ref().into()), login, false));
    }
    match format!("redis://{place}").into_connection_info().ok()?.addr() {
        ConnectionAddr::Tcp(host, port) => Some((Address::Tcp(host.clone(), *port), login, secure)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_type_them() {
        for (url, address, user, password, secure) in [
            ("redis://cache", "cache:6379", "", "", false),
            ("cache:7000", "cache:7000", "", "", false),
            ("REDISS://me:pw@cache:1/3", "cache:1", "me", "pw", true),
            ("redis://pw@[::1]:2", "[::1]:2", "", "pw", false),
            ("valkey://:a/b#c?d@e:f@cache", "cache:6379", "", "a/b#c?d@e:f", false),
            ("redis://:a%40b%@cache", "cache:6379", "", "a@b%", false),
            ("redis://cache?password=a@b", "cache:6379", "", "a@b", false),
            ("unix:///run/a@b.sock?user=me&pass=pw", "/run/a@b.sock", "me", "pw", false),
            ("unix://me:pw@/run/r.sock?db=1", "/run/r.sock", "me", "pw", false),
            ("/run/r.sock", "/run/r.sock", "", "", false),
        ] {
            let (found, login, tls) = parse(url, false).expect(url);
            assert_eq!((&*found.to_string(), tls), (address, secure), "{url}");
            assert_eq!(login.user.unwrap_or_default(), user.as_bytes(), "{url}");
            assert_eq!(login.password.unwrap_or_default(), password.as_bytes(), "{url}");
        }
        assert_eq!(parse("redis://me@cache", true).unwrap().1.user.unwrap(), b"me");
        for url in ["", "pw", "redis://", "redis://me:pw", "http://cache", "unix://me:pw/r.sock"] {
            assert!(parse(url, false).is_none(), "{url}");
        }
    }
}
