//! Apple's platforms and releases, as far as they change the runtime.

use std::fmt;
use std::str::FromStr;

/// Where a process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Platform {
    MacOs,
    Ios,
    TvOs,
    WatchOs,
    VisionOs,
    /// Any simulator. Its version is that of iOS.
    Simulator,
}

impl Platform {
    /// Whether this is neither a Mac nor a simulator on one.
    pub fn is_device(self) -> bool {
        !matches!(self, Self::MacOs | Self::Simulator)
    }
}

/// A platform and, if known, its release. Parses from `ios13`, `macos10.15` or `iPhone OS 16.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Os {
    /// The platform.
    pub platform: Platform,
    /// Major and minor version. `None` means the newest.
    pub version: Option<(u16, u16)>,
}

impl Os {
    /// The newest release of `platform`.
    pub const fn newest(platform: Platform) -> Self {
        Self { platform, version: None }
    }

    /// Whether this release came out before iOS `major`. The runtime changes in step everywhere.
    pub fn is_before_ios(self, major: u16) -> bool {
        self.version.is_some_and(|version| {
            let same_year = match (self.platform, version) {
                (_, (26.., _)) => version.0,
                (Platform::MacOs, (10, minor @ 1..)) => minor.saturating_sub(2),
                (Platform::MacOs, (major, _)) => major + 3,
                (Platform::WatchOs, (major, _)) => major + 7,
                (Platform::VisionOs, (major, _)) => major + 16,
                (_, (major, _)) => major,
            };
            same_year < major
        })
    }
}

impl FromStr for Os {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected macos, ios, tvos, watchos, visionos or simulator, \
            with or without a version, as in ios13 or macos10.15";
        let (name, version) = text.split_at(text.find(char::is_numeric).unwrap_or(text.len()));
        let name: String = name.to_lowercase().matches(char::is_alphabetic).collect();
        let platform = match name.as_str() {
            "macos" | "macosx" | "osx" | "catalyst" => Platform::MacOs,
            "ios" | "ipados" | "iphoneos" => Platform::Ios,
            "tvos" | "appletvos" => Platform::TvOs,
            "watchos" => Platform::WatchOs,
            "visionos" | "xros" => Platform::VisionOs,
            "simulator" | "iossimulator" => Platform::Simulator,
            _ => return Err(EXPECTED),
        };
        let parts = version.trim().split_terminator('.').map(str::parse);
        let parts: Vec<u16> = parts.collect::<Result<_, _>>().map_err(|_| EXPECTED)?;
        let version = parts.first().map(|&major| (major, parts.get(1).copied().unwrap_or(0)));
        Ok(Self { platform, version })
    }
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.platform {
            Platform::MacOs => "macOS",
            Platform::Ios => "iOS",
            Platform::TvOs => "tvOS",
            Platform::WatchOs => "watchOS",
            Platform::VisionOs => "visionOS",
            Platform::Simulator => "simulator",
        })?;
        match self.version {
            Some((major, 0)) => write!(f, " {major}"),
            Some((major, minor)) => write!(f, " {major}.{minor}"),
            None => Ok(()),
        }
    }
}
