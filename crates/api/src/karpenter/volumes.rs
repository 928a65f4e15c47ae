//! A class's block device mappings.

use tenon_model::provisioner::{Aws, BlockDevice, VolumeType};
use tenon_model::{Name, Quantity};

use super::fields::Fields;
use crate::InputError;

/// Takes `blockDeviceMappings`. A data volume that differs from tenon's only in size becomes `volumeSize`.
pub(super) fn read(fields: &mut Fields, aws: &mut Aws) -> Result<(), InputError> {
    let data_device = aws.image_family.data_device();
    for mapping in fields.list("blockDeviceMappings")? {
        let device = device(mapping, data_device)?;
        let volume_size = device.volume_size.unwrap_or(aws.volume_size);
        let plain = Aws { image_family: aws.image_family, volume_size, ..Aws::default() };
        if device.device_name == data_device && plain.volumes(data_device, VolumeType::Gp3).contains(&device) {
            aws.volume_size = volume_size;
        } else {
            aws.block_devices.push(device);
        }
    }
    Ok(())
}

fn device(mut mapping: Fields, data_device: &str) -> Result<BlockDevice, InputError> {
    let device_name: Name = mapping.require("deviceName")?;
    if mapping.take("rootVolume")? == Some(true) && device_name != data_device {
        mapping.lose("rootVolume", format_args!("tenon counts pods' ephemeral storage on {data_device}"));
    }
    let mut ebs = mapping.child("ebs")?;
    let volume_size = ebs.take::<Quantity>("volumeSize")?;
    ebs.check("volumeSize", |probe| probe.aws.volume_size = volume_size.unwrap_or(probe.aws.volume_size))?;
    ebs.fixed("encrypted", true, "every volume is encrypted");
    ebs.fixed("deleteOnTermination", true, "every volume is deleted with its instance");
    let volume_type = if ebs.is("volumeType", "standard") {
        ebs.unsupported("volumeType", "gp3 is used instead of magnetic volumes");
        VolumeType::Gp3
    } else {
        ebs.take("volumeType")?.unwrap_or_default()
    };
    let device = BlockDevice {
        device_name,
        volume_size,
        volume_type,
        iops: ebs.take("iops")?,
        throughput: ebs.take("throughput")?,
        kms_key_id: ebs.take("kmsKeyID")?,
        snapshot_id: ebs.take("snapshotID")?,
    };
    ebs.check_within("spec.aws.blockDevices[0]", |probe| probe.aws.block_devices.push(device.clone()))?;
    Ok(device)
}
